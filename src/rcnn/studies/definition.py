"""A study: a file in `workflow/studies/` that names variants of the experiment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rcnn.errors import RcnnError
from rcnn.params.block import Block, validate
from rcnn.params.loading import dotted, merge, read_values
from rcnn.pipeline.plan import Plan, plan_workflow
from rcnn.pipeline.settings import refuse_unused
from rcnn.pipeline.workspace import Workspace

MOST_VARIANTS = 500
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

    def overrides(self) -> dict[str, Overrides]:
        """By label."""
        labelled = {}
        for (name, own), *values in product((self.variants or {"": {}}).items(), *self.grid.values()):
            label = ", ".join(filter(None, [name, *map(str, values)]))
            labelled[label] = merge(
                merge(merge({}, self.set), own), dict(zip(self.grid, values, strict=True))
            )
        return labelled

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        count = prod(map(len, self.grid.values()), start=len(self.variants) or 1)
        if not 2 <= count <= MOST_VARIANTS:
            raise ValueError(f"`variants` and `grid` should give 2 to {MOST_VARIANTS} variants, not {count}")
        labels = self.overrides()
        named = *self.published, *self.published_gain, self.baseline
        if unknown := [name for name in named if name and name not in labels]:
            raise ValueError(f"there is no variant {unknown[0]!r}; the variants are {'; '.join(labels)}")
        if self.measure != "map" and (self.timed or self.published_gain):
            raise ValueError("`timed` and `published_gain` need `measure: map`")
        return self


@dataclass(frozen=True)
class Study:
    name: str
    file: StudyFile
    plans: dict[str, Plan]  # by label, each cut down to what the measure needs

    @property
    def dataset(self) -> str:
        return PurePath(next(iter(self.plans.values())).params.dataset.source).name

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
            label: _until(plan_workflow(workspace, merge(config, own)), last)
            for label, own in file.overrides().items()
        }
        refuse_unused(
            [*file.grid, *(key for own in file.variants.values() for key in dotted(own))],
            [plan.params for plan in plans.values()],
        )
    except RcnnError as error:
        raise RcnnError(f"In the study {name}: {error}") from None
    return Study(name, file, plans)


def _until(plan: Plan, last: str) -> Plan:
    needed = {plan.results[last].id}
    for job in reversed(plan.jobs.values()):
        if job.id in needed:
            needed.update(job.upstream())
    results = {name: job for name, job in plan.results.items() if job.id in needed}
    return replace(plan, results=results, jobs={key: job for key, job in plan.jobs.items() if key in needed})
