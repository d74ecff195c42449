"""Fast R-CNN's method: the network runs once on the image. `methods.py` says what each name here is for."""

from dataclasses import replace

import numpy as np

from rcnn.errors import RcnnError
from rcnn.graph import BACKBONE, DATASET, SPLITS, Stage, detecting, keys, learner, proposals_from_images
from rcnn.networks.catalogue import describe
from rcnn.networks.hardware import Hardware
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Extractor, LayerReader, Regions
from rcnn.networks.runtime import Runtime, choose_runtime
from rcnn.params.schema import FeatureParams, Params
from rcnn.shared.map_regions import DETAIL_CHANNELS, MapRegions
from rcnn.shared.scale import usual_size
lazy from rcnn.shared.map_readers import HeadReader, PoolingReader
lazy from rcnn.shared.maps import MapExtractor

SCALE = ("features.map_size", "features.map_scale", "features.map_tile")
POOLING = ("features.bins", "features.map_context", "features.map_detail")


def list_stages(params: Params) -> list[Stage]:
    learned, tuned = params.proposals.learned, params.finetune.steps > 0
    if learned and not (tuned and params.features.map_detail):
        raise RcnnError(
            "proposals.mode: learned needs finetune.steps above 0 and features.map_detail: true. "
            "Set those, or use selective search with proposals.mode: turbo."
        )
    views = ("features.map_views",) if tuned else ()  # only the head learns from further views
    stages = [
        DATASET,
        *(proposals_from_images(params, split) for split in SPLITS if not learned),
        Stage("weights", ("features.backbone",), inputs=("weights",)),
        Stage(
            "scale", ("features.backbone", *SCALE, "features.map_budget", *views), inputs=("train_labels",)
        ),
    ]
    stages += [
        Stage(
            f"features/{split}",
            (*BACKBONE, "features.map_tile", "features.map_detail", "features.map_quick", "features.compact"),
            needs=("scale",),
            network="weights",
            inputs=("runtime", f"{split}_images"),
            gpu=True,
            sharded=True,
            function="of_each_image",
        )
        for split in SPLITS
    ]
    if tuned:
        head = learner(
            "finetune_head",
            (*POOLING, "features.map_tile", *keys("finetune")),
            params,
            network="weights",
            gpu=True,
        )
        head = replace(head, needs=(*head.needs, "scale"))
        stages.append(replace(head, proposals=None, function="with_proposals") if learned else head)
    if learned:
        trains_more = params.model.scores == "svm" or params.model.boxes == "ridge"
        stages += [
            Stage(
                f"learned_proposals/{split}",
                (*BACKBONE, *POOLING, "proposals.max_boxes"),
                needs=(f"features/{split}",),
                network="finetune_head",
                inputs=("runtime", f"{split}_images"),
                gpu=True,
            )
            for split in (SPLITS if trains_more else ["test"])
        ]
    network = "finetune_head" if tuned else "weights"
    return stages + detecting(params, network, POOLING, gpu_for_pool5=True, settled_by=("scale",))


def runtime_for(params: FeatureParams, hardware: Hardware | None = None) -> Runtime:
    wanted = params.map_quick or params.precision == "int8"
    return choose_runtime(
        params,
        hardware,
        int8="int8_pairs" if wanted and describe(params.backbone).family == "dinov2" else None,
    )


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
    size = usual_size(params) if params.map_size == "auto" else params.map_size
    values = (size / backbone.stride) ** 2 * (
        backbone.layers * backbone.channels + DETAIL_CHANNELS * params.map_detail
    )
    return values * (1 if params.compact else 4)
