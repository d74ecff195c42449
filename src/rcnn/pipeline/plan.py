"""From parameters to jobs and their keys."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.graph import CUTS, DATASET, SPLITS, Stage
from rcnn.methods import choices_of, method_of
from rcnn.params.loading import load_params
from rcnn.params.schema import Params
from rcnn.pipeline.context import Context
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.inputs import SCENES, fingerprints, user_files
from rcnn.pipeline.job import Job, is_listing
from rcnn.pipeline.workspace import Workspace
from rcnn.sources import Sources

IMAGES_PER_SHARD = 256
IMAGES_PER_GPU_SHARD = 8192  # a GPU would finish 256 in less time than a job takes to start
DOWNLOAD_IMAGES = {"voc2007": (5011, 4952), "bccd": (292, 72)}  # in their usual splits
TEST_ONLY = ("dataset.max_test_images", "dataset.scenes.test_images")


@dataclass(frozen=True)
class Plan:
    params: Params
    workspace: Workspace
    results: dict[str, Job]  # by name, in an order that can be run; only the stages that the run has
    jobs: dict[str, Job]  # by id, shards included
    images: dict[str, int]  # in each split; an estimate before a download

    def of_stage(self, stage: str) -> list[Job]:
        return [job for job in self.results.values() if job.stage == stage]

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


def make_plan(params: Params, workspace: Workspace, stages: list[Stage] | None = None) -> Plan:
    """Work out every job and write its description. A dataset folder is read, and so checked, on the way."""
    first, *others = stages or method_of(params.features).list_stages(params)
    planner = _Planner(params, workspace)
    dataset = planner.add(first)
    plan = Plan(params, workspace, planner.results, planner.jobs, planner.images)
    if "dataset" in user_files(params, workspace):
        if not plan.finished(dataset):
            ensure(dataset.id, workspace, workers=1)
        summary = plan.read_json("dataset", "summary.json")
        planner.inputs |= summary["fingerprints"]
        planner.images |= summary["images"]
    else:
        planner.foresee(dataset)
    for stage in others:
        planner.add(stage)
    return plan


def plan_workflow(workspace: Workspace, overrides: Mapping[str, Any] | None = None) -> Plan:
    """The plan for `params.yaml`, as the files are now."""
    params = load_params(workspace.params_file, overrides)
    folder = user_files(params, workspace).get("dataset")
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
            used = [key for key in DATASET.params if split == "test" or key not in TEST_ONLY]
            fingerprint = digest([split, dataset.sources, dataset.inputs, self._values(used)])
            self.inputs |= {f"{split}_images": fingerprint, f"{split}_labels": fingerprint}
            self.images[split] = min(count, most or count)

    def add(self, stage: Stage) -> Job:
        name, _, split = stage.name.partition("/")
        needs = {need: self.results[need].id for need in stage.needs}
        roles = {"proposals": stage.proposals, "network": stage.network}
        needs |= {role: self.results[other].id for role, other in roles.items() if other}
        inputs, values = {wanted: self.inputs[wanted] for wanted in stage.inputs}, self._values(stage.params)
        # The code of a block of parameters may work out further values.
        blocks: list[type] = [
            type(getattr(self.params, block)) for block in sorted({key.partition(".")[0] for key in values})
        ]
        roots = [f"rcnn.pipeline.stages.{name}.{stage.function}"]
        roots += [f"{kind.__module__}.{kind.__name__}" for kind in [Context, *blocks]]
        choices = choices_of(self.params.features)
        sources = self.sources.reached(roots, choices)
        # A per-image file is named by its image and boxes, so its recipe leaves out where those came from.
        uncut = {key: value for key, value in values.items() if key not in CUTS}
        recipe = digest([sources, uncut, needs.get("network"), inputs.get("runtime")])
        key = digest([stage.name, sources, values, needs, inputs])
        job = Job(
            f"{name}/{key}", stage.name, sources, values, needs, inputs, recipe, self.values, roots, choices,
            gpu=stage.gpu and self.inputs["runtime"]["device"] != "cpu",
            dataset=self.results["dataset"].id if any(map(is_listing, inputs)) else None,
        )  # fmt: skip
        if stage.sharded:
            count = self._shard_count(self.images[split], gpu=job.gpu)
            shards = [
                replace(job, id=f"{job.id}-{index + 1}of{count}", shard=(index, count))
                for index in range(count)
            ]
            for shard in shards:
                self._keep(shard)
            job = replace(job, shards=tuple(shard.id for shard in shards))
        self.results[stage.name] = self._keep(job)
        return job

    def _keep(self, job: Job) -> Job:
        job.save(self.workspace)
        self.jobs[job.id] = job
        return job

    def _shard_count(self, images: int, *, gpu: bool) -> int:
        """Even on a CPU, since Snakemake runs two shards side by side."""
        on_cpu = 2 * math.ceil(images / (2 * IMAGES_PER_SHARD))
        usual = math.ceil(images / IMAGES_PER_GPU_SHARD) if gpu else on_cpu
        return min(images, self.params.run.shards or usual)

    def _values(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: reduce(dict.__getitem__, key.split("."), self.values) for key in keys}
