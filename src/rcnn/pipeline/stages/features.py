"""Stage: pool5 of every warped region, or the shared map of every image."""

from collections.abc import Iterator

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.features.storage import Packed
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.listings import ImageFile, read_images, read_labelled
from rcnn.pipeline.stages.stored import NO_BOXES, features_name, read_network, region_boxes
from rcnn.progress import say_once
lazy from rcnn.features.extraction import open_extractor

Item = tuple[ImageFile, Sample | None]


def run(context: Context) -> None:
    params, workers = context.params.features, context.workers
    network = read_network(context)
    network.require_layer(context.layer_to_check)

    def boxes(item: Item) -> np.ndarray:
        return region_boxes(context, *item) if params.regions == "warp" else NO_BOXES

    def load(item: Item) -> tuple[np.ndarray, np.ndarray]:
        return load_image(item[0].path(context)), boxes(item)

    def compute(missing: list[Item]) -> Iterator[bytes]:
        if context.runtime.device == "cpu":  # a GPU is named when it is opened
            say_once(f"Device: cpu, in {context.runtime.precision}")
        extract = open_extractor(network, params, context.runtime)
        return ordered_map(Packed.to_bytes, extract(ordered_map(load, missing, workers), workers), workers)

    items: list[Item]
    if "train_labels" in context.job.inputs:
        items = [(image, sample) for sample, image in read_labelled(context, "train")]
    else:
        items = [(image, None) for image in read_images(context, context.job.split)]
    own = context.own_part(image.digest for image, _ in items)
    items = [item for item in items if item[0].digest in own]
    context.per_image({features_name(item[0], boxes(item)): item for item in items}, compute)
