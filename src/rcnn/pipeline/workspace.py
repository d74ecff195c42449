"""Where a run finds its inputs and keeps its work."""

import atexit
import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from rcnn.store.claims import Claims
from rcnn.store.entries import Store


@dataclass(frozen=True)
class Workspace:
    root: Path  # holds `results/`
    home: Path  # holds the store, and anchors relative paths; not `root` in DVC's temporary copies

    @staticmethod
    def here() -> Workspace:
        return Workspace(Path.cwd(), Path.cwd())

    @staticmethod
    def of_workflow() -> Workspace:
        """The process counts as a run until it ends. Snakemake's own thus covers the gaps between its jobs."""
        return _running(Workspace(Path.cwd(), Path(os.environ.get("DVC_ROOT") or Path.cwd())))

    @cached_property
    def store(self) -> Store:
        return Store(self.resolve(os.environ.get("RCNN_STORE") or ".rcnn/store"))

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.store.folder, self.root)

    @property
    def state(self) -> Path:
        """Small files that belong to this checkout alone, and can all be made again."""
        return self.root / ".rcnn"

    @property
    def kept(self) -> Path:
        """Lists the entries behind each study and each model of `rcnn train`, so that pruning keeps them."""
        return self.state / "kept"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def params_file(self) -> Path:
        return self.root / "params.yaml"

    def resolve(self, path: str) -> Path:
        return self.home / os.path.expanduser(path)  # noqa: PTH111 (Path's version raises on `~nobody`)


@cache
def _running(workspace: Workspace) -> Workspace:
    until_exit = ExitStack()
    until_exit.enter_context(workspace.claims.running())
    atexit.register(until_exit.close)
    return workspace
