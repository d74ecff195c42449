"""Stage: selective search. Each image's whole ranking is kept, so a new `max_boxes` needs no new search."""

import io

import numpy as np

from rcnn.data.images import load_image
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.listings import ImageFile, read_images
from rcnn.proposals.search import search


def run(context: Context) -> None:
    def propose(image: ImageFile) -> bytes:
        boxes = search(load_image(image.path(context)), context.params.proposals)
        file = io.BytesIO()
        np.save(file, boxes.astype(np.min_scalar_type(max(image.width, image.height))))
        return file.getvalue()

    images = {image.digest: image for image in read_images(context, context.job.split)}
    files = {f"{digest}.npy": images[digest] for digest in context.own_part(images)}
    context.per_image(files, lambda missing: ordered_map(propose, missing, context.workers))
