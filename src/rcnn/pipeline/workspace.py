"""Where a run finds its inputs and keeps its work."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rcnn.pipeline.store import Store


@dataclass(frozen=True)
class Workspace:
    root: Path  # holds `results/`
    home: Path  # holds the store, and anchors relative paths; not `root` in DVC's temporary copies

    @staticmethod
    def here() -> Workspace:
        return Workspace(Path.cwd(), Path.cwd())

    @staticmethod
    def of_workflow() -> Workspace:
        return Workspace(Path.cwd(), Path(os.environ.get("DVC_ROOT") or Path.cwd()))

    @cached_property
    def store(self) -> Store:
        return Store(self.resolve(os.environ.get("RCNN_STORE") or ".rcnn/store"))

    @property
    def state(self) -> Path:
        """Small files that belong to this checkout alone, and can all be made again."""
        return self.root / ".rcnn"

    @property
    def trained(self) -> Path:
        """Lists the entries behind each study and each model of `rcnn train`, so that pruning keeps them."""
        return self.state / "trained"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def params_file(self) -> Path:
        return self.root / "params.yaml"

    def resolve(self, path: str) -> Path:
        return self.home / os.path.expanduser(path)  # noqa: PTH111 (Path's version raises on `~nobody`)
