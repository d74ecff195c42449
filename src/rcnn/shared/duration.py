"""A rough guess at how long a run takes, from rates measured with DINOv2-small on a server's cores."""

import math
from collections.abc import Sequence

from rcnn.data.dataset import Sample
from rcnn.networks.runtime import Runtime
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.shared.scale import map_cells
from rcnn.shared.schedule import CROPS_A_STEP, USUAL_CELLS, count_steps

# On one Zen 3 core. A crop's time is that of its regions, and of its cells.
SECONDS_A_CELL, SECONDS_A_QUICK_CELL = 1.1e-3, 6.5e-4
SECONDS_A_CROP, SECONDS_A_CROPS_CELL = 0.06, 7e-5
NEWER_CORES = 2.7  # those with bfloat16 are this much faster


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
    maps = [map_cells(sample, features, view) for sample in training for view in range(features.map_views)]
    cells = sum(maps) + sum(map_cells(sample, features) for sample in test)
    crop = SECONDS_A_CROP + SECONDS_A_CROPS_CELL * min(sum(maps) / len(maps), USUAL_CELLS)
    seconds = cells * (SECONDS_A_QUICK_CELL if runtime.precision == "int8" else SECONDS_A_CELL) / cores
    seconds += count_steps(maps, finetune) * crop * math.ceil(CROPS_A_STEP / cores)
    return seconds / (NEWER_CORES if runtime.float_precision == "bfloat16" else 1)
