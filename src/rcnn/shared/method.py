"""Fast R-CNN's method: the network runs once on the image. `methods.py` says what each name here is for."""

import numpy as np

from rcnn.graph import BACKBONE, SPLITS, Stage, detecting, keys, learner, proposing
from rcnn.networks.catalogue import describe
from rcnn.networks.hardware import Hardware
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Extractor, LayerReader, Regions
from rcnn.networks.runtime import Runtime, choose_runtime
from rcnn.params.schema import FeatureParams, Params
from rcnn.shared.map_regions import MapRegions
lazy from rcnn.shared.map_readers import HeadReader, PoolingReader
lazy from rcnn.shared.maps import MapExtractor

POOLING = ("features.bins", "features.map_context")


def list_stages(params: Params) -> list[Stage]:
    stages = [*proposing(params), Stage("weights", ("features.backbone",), inputs=("weights",))]
    stages += [
        Stage(
            f"features/{split}",
            (*BACKBONE, "features.map_size", "features.compact"),
            network="weights",
            inputs=("runtime", f"{split}_images"),
            gpu=True,
            function="of_each_image",
        )
        for split in SPLITS
    ]
    network = "weights"
    if params.finetune.steps:
        stages.append(
            learner("finetune_head", (*POOLING, *keys("finetune")), params, network=network, gpu=True)
        )
        network = "finetune_head"
    return stages + detecting(params, network, POOLING, gpu_for_pool5=True)


def runtime_for(params: FeatureParams, hardware: Hardware | None = None) -> Runtime:
    return choose_runtime(params, hardware)


def open_extractor(network: Network, params: FeatureParams, runtime: Runtime) -> Extractor:
    return MapExtractor(network, params, runtime)


def open_reader(network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> LayerReader:
    network.require_layer(layer)
    return (HeadReader if network.finetuned else PoolingReader)(network.up_to(layer), params, runtime, layer)


def stored_boxes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:0]


def make_regions(boxes: np.ndarray, width: int, height: int, stored: Packed) -> Regions:
    return MapRegions(boxes, width, height, stored)


def stored_bytes(params: FeatureParams, boxes: int) -> float:
    backbone = describe(params.backbone)
    values = (params.map_size / backbone.stride) ** 2 * backbone.layers * backbone.channels
    return values * (1 if params.compact else 4)
