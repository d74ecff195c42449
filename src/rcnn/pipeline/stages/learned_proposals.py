"""Stage: the proposals that the trained head makes from each map."""

import numpy as np

from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import NO_BOXES, open_reader, read_stored
from rcnn.pipeline.listings import ImageFile, read_images
from rcnn.progress import progress


def run(context: Context) -> None:
    split, read = context.job.split, open_reader(context, "softmax")
    images = {image.digest: image for image in read_images(context, split)}.values()

    def propose(image: ImageFile) -> None:
        boxes = read.propose(read_stored(context, split, image, NO_BOXES), context.params.proposals.max_boxes)
        np.save(context.output / f"{image.digest}.npy", boxes)

    with read.repeatable():
        list(progress(ordered_map(propose, images, context.workers), context.job.label, len(images)))
