"""Snakemake's view of the pipeline.

Snakemake waits for an empty marker file with the job's key in its name, so no time stamp decides anything.
Markers are brought into line with the store whenever the Snakefile is read.
"""

import json
import os
import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rcnn.digests import digest
from rcnn.files import write_atomically
from rcnn.graph import ABOUT
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.dvc import is_committed
from rcnn.pipeline.job import Job
from rcnn.pipeline.plan import Plan, plan_workflow
from rcnn.pipeline.results import is_published
from rcnn.pipeline.workspace import Workspace

OUT_OF_DATE = ".rcnn/out-of-date"
FORCED = "RCNN_FORCED"  # a variable that tells the jobs of --force and its relatives


def marker(job_id: str) -> str:
    return f".rcnn/done/{job_id}"


def result_of(stage: str) -> str:
    """A rule's output. Its wildcard `job` is the job's id."""
    return marker(f"{{job,{stage}/[0-9a-f]+}}")


def shard_of(stage: str) -> str:
    return marker(f"{{job,{stage}/[0-9a-f]+-[0-9]+of[0-9]+}}")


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

    Returns the markers to wait for and, unless the results folder is up to date, a file newer than that folder.
    """
    workspace, folder = Workspace.of_workflow(), results_folder(config)
    plan = plan_workflow(workspace, overrides(config))
    markers, finished = sync_markers([plan])
    if config:
        write_atomically(side_params(workspace, Path(folder)), json.dumps(plan.results["report"].params))
    published = finished and all(is_published(plan, stage, workspace.root / folder) for stage in ABOUT)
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


def sync_markers(plans: Iterable[Plan]) -> tuple[list[str], bool]:
    """Returns the markers from which Snakemake finds every job that has to run, and whether there is none."""
    wanted, all_finished = set(), True
    for plan in plans:
        unfinished = plan.unfinished()
        check_disk(plan, unfinished)
        all_finished &= not unfinished
        waiting = {job.id for job in unfinished}
        for job_id in plan.jobs:
            path = plan.workspace.root / marker(job_id)
            if job_id in waiting:
                path.unlink(missing_ok=True)
                continue
            if not path.exists():
                write_atomically(path, "")
            with suppress(OSError):
                os.utime(path, (2, 2))  # so that none is newer than another
        wanted |= _last_of(plan.jobs.values()) | _last_of(unfinished)
    return sorted(map(marker, wanted)), all_finished


def _last_of(jobs: Collection[Job]) -> set[str]:
    return {job.id for job in jobs} - {earlier for job in jobs for earlier in job.upstream()}


def load_job(job_id: str) -> Job:
    return Job.load(Workspace.of_workflow(), job_id)


def markers_from(job_id: str, stages: Collection[str]) -> list[str]:
    """Of those jobs that this one reads which belong to the `stages`."""
    return [marker(earlier) for earlier in load_job(job_id).upstream() if earlier.partition("/")[0] in stages]
