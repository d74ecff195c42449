"""Stage: pool5 of every warped region, or the shared map of every image."""

from collections.abc import Iterator

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.digests import digest
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import NO_BOXES, features_name, read_network, region_boxes, settled
from rcnn.pipeline.listings import ImageFile, read_images, read_labelled
from rcnn.progress import say_once
from rcnn.shared.scale import VIEW_ZOOMS
lazy from rcnn.shared.maps import MapExtractor
lazy from rcnn.warped.extraction import WarpExtractor

type Labelled = tuple[Sample | None, ImageFile]
type View = tuple[ImageFile, int]


def of_each_region(context: Context) -> None:
    network, workers = _network(context), context.workers

    def load(item: Labelled) -> tuple[np.ndarray, np.ndarray]:
        return load_image(item[1].path(context)), region_boxes(context, item[1], item[0])

    def compute(missing: list[Labelled]) -> Iterator[bytes]:
        extract = WarpExtractor(network, context.params.features, context.runtime)
        return _compressed(context, extract(ordered_map(load, missing, workers), workers))

    items: list[Labelled] = (
        list(read_labelled(context, "train"))
        if context.job.split == "train"
        else [(None, image) for image in read_images(context, "test")]
    )
    own = context.own_part(image.digest for _, image in items)
    files = {
        features_name(image, region_boxes(context, image, sample)): (sample, image)
        for sample, image in items
        if image.digest in own
    }
    context.per_image(files, compute)


def of_each_image(context: Context) -> None:
    network, params, workers = _network(context), settled(context), context.workers

    def load(item: View) -> tuple[np.ndarray, float]:
        return load_image(item[0].path(context)), VIEW_ZOOMS[item[1]]

    def compute(missing: list[View]) -> Iterator[bytes]:
        extract = MapExtractor(network, params, context.runtime)
        return _compressed(context, extract.views(ordered_map(load, missing, workers), workers))

    images, views = (
        read_images(context, context.job.split),
        params.map_views if context.job.split == "train" else 1,
    )
    own = context.own_part(image.digest for image in images)
    files = {
        features_name(image, NO_BOXES, view): (image, view)
        for image in images
        if image.digest in own
        for view in range(views)
    }
    # New labels change the scale stage's key, but seldom what it chooses.
    context.recipe = digest([context.recipe, params.map_size, params.map_scale])
    context.per_image(files, compute)


def _network(context: Context) -> Network:
    network = read_network(context)
    network.require_layer(context.layer_to_check)
    return network


def _compressed(context: Context, features: Iterator[Packed]) -> Iterator[bytes]:
    if context.runtime.device == "cpu":  # a GPU is named when it is opened
        say_once(f"Device: cpu, in {context.runtime.precision}")
    return ordered_map(Packed.to_bytes, features, context.workers)
