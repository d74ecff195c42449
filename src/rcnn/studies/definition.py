"""A study: a file in `workflow/studies/` that names variants of the experiment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rcnn.errors import RcnnError
from rcnn.params.block import Block, validate
from rcnn.params.loading import dotted, merge, read_values
from rcnn.pipeline.plan import Plan, plan_workflow
from rcnn.pipeline.unused_settings import refuse_unused
from rcnn.pipeline.workspace import Workspace
from rcnn.studies.seeds import seeds_in

MOST_RUNS = 500
Overrides = dict[str, Any]
Choices = Annotated[list[Any], Field(min_length=1)]


class StudyFile(Block):
    about: str
    measure: Literal["map", "mabo"] = "map"
    set: Overrides = Field({})  # for every variant
    variants: dict[str, Overrides] = Field({})
    grid: dict[str, Choices] = Field({})  # every combination, with each variant
    baseline: str | None = None  # the variant that the others are compared with; the first by default
    published: dict[str, float] = Field({})  # by variant, as fractions
    published_gain: dict[str, float] = Field({})  # where only differences from the baseline are published
    source: str = "published"  # of those figures
    timed: bool = False  # also time each variant's detector
    seeds: PositiveInt = 1  # runs of each variant; every seed key goes up by one from run to run

    def overrides(self) -> dict[str, Overrides]:
        """By label."""
        labelled = {}
        for (name, own), *values in product((self.variants or {"": {}}).items(), *self.grid.values()):
            label = ", ".join(filter(None, [name, *map(str, values)])) or "the experiment"
            labelled[label] = merge(
                merge(merge({}, self.set), own), dict(zip(self.grid, values, strict=True))
            )
        return labelled

    def reseeded(self) -> list[str]:
        """The variants that set other seeds than the baseline does."""
        seeds = {label: seeds_in(own) for label, own in self.overrides().items()}
        baseline = seeds[self.baseline or next(iter(seeds))]
        return [label for label, own in seeds.items() if own != baseline]

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        count = prod(map(len, self.grid.values()), start=len(self.variants) or 1) * self.seeds
        if not 2 <= count <= MOST_RUNS:
            raise ValueError(f"`variants`, `grid` and `seeds` should give 2 to {MOST_RUNS} runs, not {count}")
        labels = self.overrides()
        named = *self.published, *self.published_gain, self.baseline
        if unknown := [name for name in named if name and name not in labels]:
            raise ValueError(f"there is no variant {unknown[0]!r}; the variants are {'; '.join(labels)}")
        if self.measure != "map" and (self.timed or self.published_gain):
            raise ValueError("`timed` and `published_gain` need `measure: map`")
        if self.seeds > 1 and self.reseeded():
            raise ValueError("`seeds` moves every seed key, so leave those out of `variants` and `grid`")
        return self


@dataclass(frozen=True)
class Study:
    name: str
    file: StudyFile
    plans: dict[str, list[Plan]]  # by label and then by seed, each cut down to what the measure needs

    @property
    def runs(self) -> list[Plan]:
        return [plan for repeats in self.plans.values() for plan in repeats]

    @property
    def dataset(self) -> str:
        return PurePath(self.runs[0].params.dataset.source).name

    @property
    def stem(self) -> str:
        """Of its table and figure. Each dataset has a folder, so that one's results do not replace another's."""
        return f"results/studies/{re.sub(r'[^A-Za-z0-9_-]', '_', self.dataset)}/{self.name}"


def plan_study(name: str, workspace: Workspace, config: Mapping[str, Any]) -> Study:
    """The study's values are laid over `config`, which is laid over `params.yaml`."""
    folder = workspace.root / "workflow/studies"
    names = sorted(path.stem for path in folder.glob("*.yaml"))
    if name not in names:
        raise RcnnError(f"There is no study {name!r} in {folder}. There are: {', '.join(names)}.")
    try:
        file = validate(StudyFile, read_values(folder / f"{name}.yaml"))
        last = "evaluate" if file.measure == "map" else "recall"
        plans = {
            label: [_until(plan, last) for plan in _repeats(workspace, merge(config, own), file.seeds)]
            for label, own in file.overrides().items()
        }
        refuse_unused(
            [*file.grid, *(key for own in file.variants.values() for key in dotted(own))],
            [repeats[0].params for repeats in plans.values()],
        )
    except RcnnError as error:
        raise RcnnError(f"In the study {name}: {error}") from None
    return Study(name, file, plans)


def _repeats(workspace: Workspace, overrides: Overrides, count: int) -> list[Plan]:
    """The first has the experiment's own seeds, and so shares its stages."""
    first = plan_workflow(workspace, overrides)
    seeds = seeds_in(first.params.model_dump(by_alias=True))
    moved = ({key: seed + step for key, seed in seeds.items()} for step in range(1, count))
    return [first, *(plan_workflow(workspace, merge(overrides, own)) for own in moved)]


def _until(plan: Plan, last: str) -> Plan:
    needed = {plan.results[last].id}
    for job in reversed(plan.jobs.values()):
        if job.id in needed:
            needed.update(job.upstream())
    results = {name: job for name, job in plan.results.items() if job.id in needed}
    return replace(plan, results=results, jobs={key: job for key, job in plan.jobs.items() if key in needed})
