"""Networks and features, as the stages hand them on."""

from functools import partial

import numpy as np

from rcnn.data.dataset import Sample
from rcnn.features.layers import Regions
from rcnn.features.network import Network
from rcnn.features.storage import Packed
from rcnn.pipeline.context import Context
from rcnn.pipeline.digests import digest
from rcnn.pipeline.stages.listings import ImageFile, read_labelled, read_proposals
from rcnn.tensor_file import load_tensors, save_tensors
from rcnn.training.examples import Example, training_boxes

NETWORK = "network.safetensors"
NO_BOXES = np.empty((0, 4))  # what a shared map is computed for


def write_network(context: Context, network: Network, losses: list[dict[str, float]]) -> None:
    save_tensors(context.output / NETWORK, network.to_arrays(), network.origin)
    context.write_json("losses.json", losses)


def network_stage(context: Context) -> str:
    """The last stage that trained the network."""
    return "head" if "head" in context.job.needs else "finetune"


def read_network(context: Context) -> Network:
    return Network.from_arrays(*load_tensors(context.need(network_stage(context)) / NETWORK))


def region_boxes(context: Context, image: ImageFile, sample: Sample | None) -> np.ndarray:
    """The regions of a training image, which has a `sample`, or of a test image."""
    if sample is None:
        return read_proposals(context, "test", image)
    return training_boxes(sample, read_proposals(context, "train", image))


def features_name(image: ImageFile, boxes: np.ndarray) -> str:
    return f"{image.digest}-{digest(boxes.tobytes().hex())}.zst"


def read_regions(context: Context, image: ImageFile, sample: Sample | None, *, shared: bool) -> Regions:
    boxes = region_boxes(context, image, sample)
    folder = context.need("features/test" if sample is None else "features/train")
    stored = Packed.from_bytes((folder / features_name(image, NO_BOXES if shared else boxes)).read_bytes())
    return Regions(boxes, image.width, image.height, stored)


def read_examples(context: Context) -> list[Example]:
    read = partial(read_regions, context, shared=context.params.features.regions == "shared")
    return [
        Example(sample, partial(read, image, sample)) for sample, image in read_labelled(context, "train")
    ]
