"""From parameters to jobs and their keys."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from rcnn.errors import RcnnError
from rcnn.params.loading import load_params
from rcnn.params.schema import Params
from rcnn.pipeline.context import Context
from rcnn.pipeline.digests import digest
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.inputs import SCENES, dataset_folder, fingerprints
from rcnn.pipeline.job import Job
from rcnn.pipeline.sources import Sources
from rcnn.pipeline.table import CUTS, DATASET, SPLITS, STAGES, Stage
from rcnn.pipeline.workspace import Workspace

IMAGES_PER_SHARD = 256
IMAGES_PER_GPU_SHARD = 8192  # a GPU would finish 256 in less time than a job takes to start
DOWNLOAD_IMAGES = {"voc2007": (5011, 4952), "bccd": (292, 72)}  # in their usual splits
TEST_ONLY = ("dataset.max_test_images", "dataset.scenes.test_images")


@dataclass(frozen=True)
class Plan:
    params: Params
    workspace: Workspace
    results: dict[str, Job]  # by name, in an order that can be run; inactive stages are absent
    jobs: dict[str, Job]  # by id, shards included
    images: dict[str, int]  # in each split; an estimate before a download

    def of_stage(self, stage: Stage) -> list[Job]:
        return [self.results[name] for name in stage.results() if name in self.results]

    def folder(self, result: str) -> Path:
        return self.workspace.store.path(self.results[result].id)

    def read_json(self, result: str, name: str) -> Any:
        return json.loads((self.folder(result) / name).read_bytes())

    def context(self, result: str) -> Context:
        """For reading what that job reads."""
        return Context(self.results[result], self.workspace, self.folder(result), workers=1)

    def finished(self, job: Job) -> bool:
        store = self.workspace.store
        return store.manifest(job.id) is not None or store.adopt(job.id, self.workspace.results / job.name)

    def unfinished(self) -> list[Job]:
        """What has to run. The shards of a finished result do not."""
        jobs = []
        for job in self.results.values():
            if not self.finished(job):
                jobs += [self.jobs[shard] for shard in job.shards if not self.workspace.store.manifest(shard)]
                jobs.append(job)
        return jobs


def make_plan(params: Params, workspace: Workspace) -> Plan:
    """Work out every job and write its description. A dataset folder is read, and so checked, on the way."""
    planner = _Planner(params, workspace)
    dataset = planner.add(STAGES["dataset"], "")
    plan = Plan(params, workspace, planner.results, planner.jobs, planner.images)
    if dataset_folder(params, workspace):
        if not plan.finished(dataset):
            ensure(dataset.id, workspace, workers=1)
        summary = plan.read_json("dataset", "summary.json")
        planner.inputs |= summary["fingerprints"]
        planner.images |= summary["images"]
    else:
        planner.foresee(dataset)
    for stage in STAGES.values():
        if stage.name != "dataset" and stage.active(params):
            for split in SPLITS if stage.per_image else ("",):
                planner.add(stage, split)
    return plan


def plan_workflow(workspace: Workspace, overrides: Mapping[str, Any] | None = None) -> Plan:
    """The plan for `params.yaml`, as the files are now."""
    params = load_params(workspace.params_file, overrides)
    folder = dataset_folder(params, workspace)
    if folder and workspace.results.resolve().is_relative_to(folder.resolve()):
        raise RcnnError(
            f"dataset.source: {folder} holds this experiment, whose results would count as data. "
            "Give the dataset a folder of its own."
        )
    return make_plan(params, workspace)


class _Planner:
    def __init__(self, params: Params, workspace: Workspace) -> None:
        self.params, self.workspace = params, workspace
        self.values = params.model_dump(mode="json", by_alias=True)
        self.sources = Sources(workspace.store.memo)
        self.inputs = fingerprints(params, workspace)
        self.results: dict[str, Job] = {}
        self.jobs: dict[str, Job] = {}
        self.images: dict[str, int] = {}

    def foresee(self, dataset: Job) -> None:
        """Images that do not exist yet are known by how they will be made."""
        params = self.params.dataset
        if params.source == SCENES:
            counts = params.scenes.train_images, params.scenes.test_images
        else:
            counts = DOWNLOAD_IMAGES[params.source]
        for split, count, most in zip(
            SPLITS, counts, (params.max_train_images, params.max_test_images), strict=True
        ):
            used = [key for key in DATASET if split == "test" or key not in TEST_ONLY]
            fingerprint = digest([split, dataset.code, dataset.inputs, self._values(used)])
            self.inputs |= {f"{split}_images": fingerprint, f"{split}_labels": fingerprint}
            self.images[split] = min(count, most or count)

    def add(self, stage: Stage, split: str) -> Job:
        unused = stage.unused(self.params, split)
        declared, needed, wanted = (
            [item.format(split=split) for item in items if item not in unused]
            for items in (stage.params, stage.needs, stage.inputs)
        )
        needs = {name: self.results[name].id for name in needed if name in self.results}
        inputs = {name: self.inputs[name] for name in wanted}
        name, code = f"{stage.name}/{split}".rstrip("/"), self.sources.digest(stage.name)
        key = digest([name, code, self._values(declared), needs, inputs])
        # A per-image file is named by its image and boxes, so its recipe leaves out where those came from.
        recipe = [
            code,
            self._values([key for key in declared if key not in CUTS]),
            needs.get("finetune"),
            inputs.get("runtime"),
        ]
        dataset = self.results["dataset"].id if self.results else None
        job = Job(
            f"{stage.name}/{key}", name, code, declared, needs, inputs, digest(recipe), self.values, dataset
        )
        if stage.per_image:
            count = self._shard_count(self.images[split], inputs.get("runtime", {}).get("device", "cpu"))
            shards = [
                replace(job, id=f"{job.id}-{index + 1}of{count}", shard=(index, count))
                for index in range(count)
            ]
            for shard in shards:
                self._keep(shard)
            job = replace(job, shards=tuple(shard.id for shard in shards))
        self.results[name] = self._keep(job)
        return job

    def _keep(self, job: Job) -> Job:
        job.save(self.workspace)
        self.jobs[job.id] = job
        return job

    def _shard_count(self, images: int, device: str) -> int:
        """Even on a CPU, since Snakemake runs two shards side by side."""
        on_cpu = 2 * math.ceil(images / (2 * IMAGES_PER_SHARD))
        usual = on_cpu if device == "cpu" else math.ceil(images / IMAGES_PER_GPU_SHARD)
        return min(images, self.params.run.shards or usual)

    def _values(self, keys: list[str]) -> dict[str, Any]:
        return {key: reduce(dict.__getitem__, key.split("."), self.values) for key in keys}
