"""How much disk a run will need, said before it starts."""

import shutil

from tqdm import tqdm

from rcnn.errors import RcnnError
from rcnn.methods import method_of
from rcnn.params.schema import Params
from rcnn.pipeline.job import Job
from rcnn.pipeline.plan import Plan
from rcnn.progress import say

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
    if "finetune" in plan.results:  # the trained network, and its checkpoint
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
    boxes = (split == "train" and params.proposals.max_train_boxes) or params.proposals.max_boxes
    return method_of(params.features).stored_bytes(params.features, boxes)
