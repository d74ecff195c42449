"""What a stage's function is given. It holds only what the stage declared, so no result can outgrow its key."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from typing import Any

from platformdirs import user_cache_path

from rcnn import __version__
from rcnn.data.downloads import fetch_dataset
from rcnn.digests import digest
from rcnn.networks.runtime import Runtime
from rcnn.params.block import Block, validate
from rcnn.params.schema import Params
from rcnn.pipeline.inputs import SCENES, user_files
from rcnn.pipeline.job import Job
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import progress
from rcnn.store.entries import read_manifest

PACKAGES = (
    "liblinear-official",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "scipy",
    "timm",
    "torch",
    "torchvision",
)


@dataclass
class Context:
    job: Job
    workspace: Workspace
    output: Path
    workers: int
    forced: bool = False
    images_computed: int | None = None

    @cached_property
    def recipe(self) -> str:
        """A stage may add to it what it learns only when it runs."""
        shard = self.job.shards and read_manifest(self.workspace.store.path(self.job.shards[0]))
        return shard["recipe"] if shard else self.job.recipe

    @cached_property
    def params(self) -> Params:
        """Reading a parameter that the stage did not declare raises AttributeError."""
        return _restricted(self._all_params, set(self.job.values))

    @property
    def runtime(self) -> Runtime:
        runtime, named = Runtime(**self.job.inputs["runtime"]), self._all_params.features.device
        # The key leaves out a GPU's index.
        return runtime if named == "auto" else replace(runtime, device=named)

    def user_file(self, name: str) -> Path | None:
        """Behind one of the declared inputs, such as `weights`."""
        assert name in self.job.inputs, f"{self.job.name} does not declare {name}"
        return user_files(self._all_params, self.workspace).get(name)

    @property
    def checkpoint(self) -> Path:
        return self.workspace.store.checkpoint(self.job.id)

    @property
    def layer_to_check(self) -> str:
        """For refusing early a layer that a later stage will ask for. It must not shape the result."""
        params = self._all_params
        return "pool5" if params.finetune.steps else params.features.layer

    def need(self, name: str) -> Path:
        return self.workspace.store.path(self.job.needs[name])

    def listing(self, name: str) -> Path:
        """The dataset stage's file for one of the declared inputs, such as `train_labels`."""
        assert name in self.job.inputs, f"{self.job.name} does not declare {name}"
        return self._dataset_entry / f"{name}.json"

    @cached_property
    def dataset_root(self) -> Path:
        params = self._all_params
        if params.dataset.source == SCENES:
            return self._dataset_entry / SCENES
        folder = user_files(params, self.workspace).get("dataset")
        return folder or fetch_dataset(params.dataset.source, user_cache_path("rcnn"), params.dataset.mirrors)

    def own_part(self, digests: Iterable[str]) -> set[str]:
        """Those of a split's images that fall to this shard."""
        assert self.job.shard is not None
        index, count = self.job.shard
        return set(sorted(set(digests))[index::count])

    def per_image[Item](
        self, items: Mapping[str, Item], compute: Callable[[list[Item]], Iterable[bytes]]
    ) -> None:
        """Write a file for each name, computing only what no earlier job has."""
        store, job = self.workspace.store, self.job
        names = sorted(items if self.forced else store.reuse(job.stage, self.recipe, items, self.output))
        self.images_computed = len(names)
        if names:
            made = progress(compute([items[name] for name in names]), self.job.label, len(names))
            for data, name in zip(made, names, strict=True):
                (self.output / name).write_bytes(data)

    def write_json(self, name: str, value: Any) -> None:
        self._create(name).write_text(json.dumps(value, indent=2) + "\n")

    def write_plot(self, name: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
        lines = [columns, *([f"{row[column]:.6g}" for column in columns] for row in rows)]
        self._create(f"plots/{name}.csv").write_text("".join(",".join(line) + "\n" for line in lines))

    def read_json(self, need: str, name: str) -> Any:
        return json.loads((self.need(need) / name).read_bytes())

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made this result and all that it rests on. Nothing in it varies between identical runs."""
        packages = {"rcnn": {__version__}, "python": {python_version()}}
        for name in PACKAGES:
            with suppress(PackageNotFoundError):  # conda names some of them otherwise
                packages[name] = {version(name)}
        code: dict[str, str] = {}
        inputs: dict[str, Any] = {}
        for entry in self.job.shards or self.job.needs.values():
            earlier = (read_manifest(self.workspace.store.path(entry)) or {})["provenance"]
            code |= earlier["code"]
            inputs |= earlier["inputs"]
            for name, versions in earlier["packages"].items():
                packages[name] = packages.get(name, set()) | set(versions.split(", "))
        return {
            "code": code | {self.job.stage: digest(self.job.sources)},
            "inputs": inputs | self.job.inputs,
            "packages": {name: ", ".join(sorted(versions)) for name, versions in packages.items()},
        }

    @cached_property
    def _all_params(self) -> Params:
        return validate(Params, self.job.params)

    @property
    def _dataset_entry(self) -> Path:
        return self.workspace.store.path(self.job.dataset) if self.job.dataset else self.output

    def _create(self, name: str) -> Path:
        (self.output / name).parent.mkdir(exist_ok=True)
        return self.output / name


def _restricted[AnyBlock: Block](block: AnyBlock, declared: set[str], prefix: str = "") -> AnyBlock:
    copy = block.model_copy()
    for name, field in type(block).model_fields.items():
        key, value = prefix + (field.alias or name), getattr(block, name)
        if isinstance(value, Block):
            vars(copy)[name] = _restricted(value, declared, f"{key}.")
        elif key not in declared:
            del vars(copy)[name]
    return copy
