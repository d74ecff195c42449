"""How much disk a run will need, said before it starts."""

import shutil

from tqdm import tqdm

from rcnn.errors import RcnnError
from rcnn.features.catalogue import describe, pool5_bins
from rcnn.params.schema import Params
from rcnn.pipeline.job import Job
from rcnn.pipeline.plan import Plan
from rcnn.progress import say

# Bytes a value after compression, for (compact, regions): pool5 is mostly zeros, and a map may be dense.
BYTES_PER_VALUE = {(True, "warp"): 0.4, (True, "shared"): 1, (False, "warp"): 1.6, (False, "shared"): 4}
OTHER_BYTES_PER_IMAGE = 80_000  # proposals, detections, a generated scene
NETWORK_BYTES = 250e6


def check_disk(plan: Plan, unfinished: list[Job]) -> None:
    shards = [job for job in unfinished if job.stage == "features" and job.shard]
    if not shards:
        return
    needed = sum(
        plan.images[job.split]
        / job.shard[1]
        * (_feature_bytes(plan.params, job.split) + OTHER_BYTES_PER_IMAGE)
        for job in shards
        if job.shard
    )
    if plan.params.finetune.steps and plan.params.features.regions == "warp":
        needed += 2 * NETWORK_BYTES
    folder = plan.workspace.store.folder
    free = shutil.disk_usage(folder).free
    message = f"This run needs up to about {size_text(needed)} of disk; {size_text(free)} is free."
    if needed > free:
        raise RcnnError(
            f"{message} Make room (`rcnn store --prune`), lower proposals.max_boxes, "
            f"or set RCNN_STORE to a folder on a larger disk than {folder}."
        )
    say(message)


def size_text(size: float) -> str:
    return tqdm.format_sizeof(size, "B")


def _feature_bytes(params: Params, split: str) -> float:
    features, backbone = params.features, describe(params.features.backbone)
    if features.regions == "shared":
        cells = (features.map_size / backbone.stride) ** 2 * backbone.layers
    else:
        boxes = (split == "train" and params.proposals.max_train_boxes) or params.proposals.max_boxes
        cells = min(boxes, 10_000) * pool5_bins(features) ** 2
    return cells * backbone.channels * BYTES_PER_VALUE[features.compact, features.regions]
