"""A rough guess at how long a run takes, from rates measured with DINOv2-small on a server's cores."""

import math
from collections.abc import Sequence

from rcnn.data.dataset import Sample
from rcnn.networks.runtime import Runtime
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.shared.scale import VIEW_ZOOMS, count_cells, map_shape
from rcnn.shared.schedule import CROPS_A_STEP, count_steps

SECONDS_A_CELL, SECONDS_A_CROP, SECONDS_A_STEP = 3.6e-4, 0.05, 0.02  # on one core, in bfloat16
FLOAT32_FACTOR = 2.7  # processors without bfloat16 are also older


def expected_seconds(
    training: Sequence[Sample],
    test: Sequence[Sample],
    features: FeatureParams,
    finetune: FinetuneParams,
    runtime: Runtime,
    cores: int,
) -> float | None:
    """None where no rate is known."""
    if runtime.device != "cpu" or features.backbone != "dinov2-small":
        return None
    maps = [
        math.prod(map_shape(sample.width, sample.height, features, zoom))
        for sample in training
        for zoom in VIEW_ZOOMS[: features.map_views]
    ]
    step = SECONDS_A_STEP + SECONDS_A_CROP * math.ceil(CROPS_A_STEP / cores)
    seconds = (sum(maps) + count_cells(test, features)) * SECONDS_A_CELL / cores
    seconds += count_steps(maps, finetune) * step
    return seconds * (1 if runtime.precision == "bfloat16" else FLOAT32_FACTOR)
