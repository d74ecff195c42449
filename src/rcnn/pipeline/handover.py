"""Networks and features, as the stages hand them on."""

from functools import partial

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.digests import digest
from rcnn.methods import method_of
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.networks.regions import LayerReader, Regions
from rcnn.params.schema import FeatureParams
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import ImageFile, read_labelled, read_proposals
from rcnn.tensor_file import load_tensors, save_tensors
from rcnn.training.examples import Example, training_boxes

NETWORK = "network.safetensors"
NO_BOXES = np.empty((0, 4), np.float32)


def write_network(context: Context, network: Network, losses: list[dict[str, float]]) -> None:
    save_tensors(context.output / NETWORK, network.to_arrays(), network.origin)
    context.write_json("losses.json", losses)


def read_network(context: Context) -> Network:
    return Network.from_arrays(*load_tensors(context.need("network") / NETWORK))


def open_reader(context: Context, layer: str) -> LayerReader:
    features = context.params.features
    return method_of(features).open_reader(read_network(context), features, context.runtime, layer)


def settled(context: Context) -> FeatureParams:
    """The declared parameters, with the values that the scale stage chose."""
    return context.params.features.model_copy(update=context.read_json("scale", "features.json"))


def region_boxes(context: Context, image: ImageFile, sample: Sample | None) -> np.ndarray:
    """The regions of a training image, which has a `sample`, or of a test image."""
    proposals = read_proposals(context, image)
    return proposals if sample is None else training_boxes(sample, proposals)


def features_name(image: ImageFile, boxes: np.ndarray, view: int = 0) -> str:
    return f"{image.digest}-{digest(boxes.tobytes().hex())}-{view}.zst"


def read_stored(context: Context, split: str, image: ImageFile, boxes: np.ndarray, view: int = 0) -> Regions:
    method = method_of(context.params.features)
    file = context.need(f"features/{split}") / features_name(image, method.stored_boxes(boxes), view)
    return method.make_regions(boxes, image.width, image.height, Packed.from_bytes(file.read_bytes()))


def read_regions(context: Context, image: ImageFile, sample: Sample | None) -> Regions:
    return read_stored(
        context, "test" if sample is None else "train", image, region_boxes(context, image, sample)
    )


def read_examples(context: Context) -> list[Example]:
    return [
        Example(sample, partial(read_regions, context, image, sample))
        for sample, image in read_labelled(context, "train")
    ]
