"""Stage: pool5 of every warped region, or the shared map of every image."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.methods import method_of
from rcnn.networks.packing import Packed
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import features_name, read_network, region_boxes
from rcnn.pipeline.listings import ImageFile, read_images, read_labelled
from rcnn.progress import say_once

type Item = tuple[ImageFile, Sample | None]


def of_each_region(context: Context) -> None:
    items: list[Item] = (
        [(image, sample) for sample, image in read_labelled(context, "train")]
        if context.job.split == "train"
        else [(image, None) for image in read_images(context, "test")]
    )
    _extract(context, items, lambda item: region_boxes(context, *item))


def of_each_image(context: Context) -> None:
    _extract(
        context,
        [(image, None) for image in read_images(context, context.job.split)],
        lambda _: np.empty((0, 4)),
    )


def _extract(context: Context, items: Sequence[Item], boxes: Callable[[Item], np.ndarray]) -> None:
    params, workers, network = context.params.features, context.workers, read_network(context)
    network.require_layer(context.layer_to_check)

    def load(item: Item) -> tuple[np.ndarray, np.ndarray]:
        return load_image(item[0].path(context)), boxes(item)

    def compute(missing: list[Item]) -> Iterator[bytes]:
        if context.runtime.device == "cpu":  # a GPU is named when it is opened
            say_once(f"Device: cpu, in {context.runtime.precision}")
        extract = method_of(params).open_extractor(network, params, context.runtime)
        return ordered_map(Packed.to_bytes, extract(ordered_map(load, missing, workers), workers), workers)

    own = context.own_part(image.digest for image, _ in items)
    context.per_image(
        {features_name(item[0], boxes(item)): item for item in items if item[0].digest in own}, compute
    )
