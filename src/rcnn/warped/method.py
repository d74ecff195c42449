"""The paper's method: the network runs on every region. `methods.py` says what each name here is for."""

import numpy as np

from rcnn.errors import RcnnError
from rcnn.graph import BACKBONE, DATASET, SPLITS, Stage, cut, detecting, keys, proposals_from_images
from rcnn.networks.catalogue import describe, pool5_bins
from rcnn.networks.hardware import Hardware
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Extractor, LayerReader, Regions
from rcnn.networks.runtime import Runtime, choose_runtime
from rcnn.params.schema import PLAIN_BACKBONES, FeatureParams, Params
lazy from rcnn.warped.extraction import WarpExtractor
lazy from rcnn.warped.fc_reader import FcReader

WARP = (*BACKBONE, "features.size", "features.context", "features.crop", "features.bins")
MOST_BOXES = 10_000  # that selective search finds in an image


def list_stages(params: Params) -> list[Stage]:
    if params.model.boxes == "head":
        raise RcnnError("model.boxes: head needs features.regions: shared; use ridge")
    if params.proposals.learned:
        raise RcnnError("proposals.mode: learned needs features.regions: shared; use fast or turbo")
    if params.detect.rescore:
        raise RcnnError("detect.rescore: scoring new boxes needs features.regions: shared")
    networks = [Stage("weights", ("features.backbone",), inputs=("weights",))]
    if params.finetune.steps:
        networks = [
            Stage("weights", ("features.backbone",), inputs=("weights",), function="for_finetuning"),
            Stage(
                "finetune",
                (
                    *WARP,
                    *cut(params, "train"),
                    *keys("finetune", but=("finetune.max_epochs", "finetune.mirror_maps")),
                ),
                proposals="proposals/train",
                network="weights",
                inputs=("runtime", "train_labels"),
                gpu=True,
            ),
        ]
    network = networks[-1].name
    features = [
        Stage(
            f"features/{split}",
            (*WARP, *cut(params, split), "features.compact"),
            proposals=f"proposals/{split}",
            network=network,
            inputs=("runtime", listing),  # a training image's objects are regions too
            gpu=True,
            sharded=True,
            function="of_each_region",
        )
        for split, listing in zip(SPLITS, ("train_labels", "test_images"), strict=True)
    ]
    proposals = [proposals_from_images(params, split) for split in SPLITS]
    return [DATASET, *proposals, *networks, *features, *detecting(params, network, (), gpu_for_pool5=False)]


def runtime_for(params: FeatureParams, hardware: Hardware | None = None) -> Runtime:
    return choose_runtime(params, hardware, int8="int8" if params.backbone in PLAIN_BACKBONES else None)


def open_extractor(network: Network, params: FeatureParams, runtime: Runtime) -> Extractor:
    return WarpExtractor(network, params, runtime)


def open_reader(network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> LayerReader:
    network.require_layer(layer)
    return LayerReader() if layer == "pool5" else FcReader(network, runtime, layer)


def stored_boxes(boxes: np.ndarray) -> np.ndarray:
    return boxes


def make_regions(boxes: np.ndarray, width: int, height: int, stored: Packed) -> Regions:
    return Regions(boxes, width, height, stored)


def stored_bytes(params: FeatureParams, boxes: int) -> float:
    values = min(boxes, MOST_BOXES) * describe(params.backbone).channels * pool5_bins(params) ** 2
    return values * (0.4 if params.compact else 1.6)  # pool5 is mostly zeros, which compress
