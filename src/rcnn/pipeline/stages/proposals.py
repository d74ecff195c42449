"""Stage: selective search, or boxes from a file.

Each image's whole ranking is kept, so a new `max_boxes` needs no new search.
"""

import io

import numpy as np

from rcnn.data.images import load_image
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import ImageFile, read_images, read_labelled
lazy from rcnn.proposals.from_file import read_proposals
lazy from rcnn.proposals.search import search


def run(context: Context) -> None:
    def propose(image: ImageFile) -> bytes:
        return _to_bytes(search(load_image(image.path(context)), context.params.proposals), image)

    images = {image.digest: image for image in read_images(context, context.job.split)}
    files = {f"{digest}.npy": images[digest] for digest in context.own_part(images)}
    context.per_image(files, lambda missing: ordered_map(propose, missing, context.workers))


def from_file(context: Context) -> None:
    file, labelled = (
        context.user_file("proposals"),
        read_labelled(context, context.job.split, with_paths=True),
    )
    assert file is not None
    for (_, image), boxes in zip(
        labelled, read_proposals(file, [sample for sample, _ in labelled]), strict=True
    ):
        (context.output / f"{image.digest}.npy").write_bytes(_to_bytes(boxes, image))


def _to_bytes(boxes: np.ndarray, image: ImageFile) -> bytes:
    file = io.BytesIO()
    np.save(file, boxes.astype(np.min_scalar_type(max(image.width, image.height))))
    return file.getvalue()
