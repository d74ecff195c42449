"""Snakemake's view of the pipeline.

Snakemake waits for an empty marker file with the job's key in its name, so no time stamp decides anything.
Markers are brought into line with the store whenever the Snakefile is read.
"""

import json
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rcnn.files import write_atomically
from rcnn.pipeline.digests import digest
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.dvc import is_committed
from rcnn.pipeline.job import Job
from rcnn.pipeline.plan import Plan, plan_workflow
from rcnn.pipeline.results import is_published
from rcnn.pipeline.table import STAGES
from rcnn.pipeline.workspace import Workspace

OUT_OF_DATE = ".rcnn/out-of-date"


def marker(job_id: str) -> str:
    return f".rcnn/done/{job_id}"


def results_folder(config: Mapping[str, Any]) -> str:
    """`results`, or for a side run a folder of its own, named by `name` or else by what it overrides."""
    if not config:
        return "results"
    name = config.get("name") or (
        config["preset"]
        if set(config) == {"preset"}
        else f"{config.get('preset', 'run')}-{digest(config)[:8]}"
    )
    return "results/side/" + re.sub(r"[^\w-]", "_", str(name))


def prepare_run(config: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Check the parameters and plan the run. Any `config` makes it a side run.

    Returns the markers of its jobs and, unless the results folder is up to date, a file newer than that folder.
    """
    workspace, folder = Workspace.of_workflow(), results_folder(config)
    plan = plan_workflow(workspace, overrides(config))
    finished = sync_markers([plan])
    if config:
        write_atomically(side_params(workspace, Path(folder)), json.dumps(plan.results["report"].params))
    published = finished and all(
        is_published(plan, stage, workspace.root / folder) for stage in STAGES.values()
    )
    markers = [marker(job_id) for job_id in plan.jobs]
    if published and (config or is_committed(plan)):
        return markers, []
    # Snakemake ignores a newer file whose checksum it has seen.
    write_atomically(workspace.root / OUT_OF_DATE, uuid.uuid4().hex)
    with suppress(FileNotFoundError):
        os.utime(workspace.root / folder / "metrics.json", (1, 1))  # older than it, whatever the clocks say
    return markers, [OUT_OF_DATE]


def overrides(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of Snakemake's `config` that sets parameters."""
    return {key: _nulls(value) for key, value in config.items() if key not in ("name", "study")}


def _nulls(value: Any) -> Any:
    """Inside a block, `--config` reads every value as text. The schema converts all others."""
    if isinstance(value, Mapping):
        return {key: _nulls(inner) for key, inner in value.items()}
    return None if value == "null" else value


def side_params(workspace: Workspace, folder: Path) -> Path:
    return workspace.state / "side" / f"{folder.name}.json"


def sync_markers(plans: Iterable[Plan]) -> bool:
    """Returns whether all jobs are finished."""
    all_finished = True
    for plan in plans:
        unfinished = plan.unfinished()
        check_disk(plan, unfinished)
        all_finished &= not unfinished
        waiting = {job.id for job in unfinished}
        for job_id in plan.jobs:
            path = plan.workspace.root / marker(job_id)
            if job_id in waiting:
                path.unlink(missing_ok=True)
            elif not path.exists():
                write_atomically(path, "")
    return all_finished


def upstream_markers(job_id: str) -> list[str]:
    return [marker(earlier) for earlier in Job.load(Workspace.of_workflow(), job_id).upstream()]


def trains(job_id: str) -> bool:
    return "train_labels" in Job.load(Workspace.of_workflow(), job_id).inputs


def gpus(job_id: str) -> int:
    job = Job.load(Workspace.of_workflow(), job_id)
    if job.inputs.get("runtime", {}).get("device", "cpu") == "cpu":
        return 0
    # Reading pool5 of warped regions back takes no network.
    features, model = job.params["features"], job.params["model"]
    upper_layers = features["layer"] != "pool5" or model["scores"] == "softmax"
    needs = {"svm": upper_layers, "detect": upper_layers, "bbox": False}
    return int(features["regions"] == "shared" or needs.get(job.stage, True))
