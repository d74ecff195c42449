"""One unit of work, described fully enough that any process on any node can do it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rcnn.files import write_atomically
from rcnn.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Job:
    id: str  # `<stage>/<key>`: a hash of its name and its `ingredients`
    name: str  # `svm`, `features/train`
    sources: dict[str, str]  # by file, a digest of the code that it can run
    values: dict[str, Any]  # of the parameters that it may read
    needs: dict[str, str]  # name -> id
    inputs: dict[str, Any]
    recipe: str  # per-image files with the same recipe and name are the same, whichever job made them
    # The rest is no part of the key. It says how to get at things, not what they are.
    params: dict[str, Any]
    roots: list[str]  # the function that it runs, and then the other definitions that `sources` start from
    choices: list[str]
    gpu: bool
    dataset: str | None = None  # the id of the dataset job
    shard: tuple[int, int] | None = None  # index and count
    shards: tuple[str, ...] = ()  # for a job that only gathers the files of these

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @property
    def split(self) -> str:
        return self.name.partition("/")[2]

    @property
    def label(self) -> str:
        return f"{self.name} {self.shard[0] + 1}/{self.shard[1]}" if self.shard else self.name

    @property
    def ingredients(self) -> dict[str, dict[str, Any]]:
        return {"params": self.values, "inputs": self.inputs, "code": self.sources, "needs": self.needs}

    def upstream(self) -> list[str]:
        return list(self.shards or dict.fromkeys(filter(None, [self.dataset, *self.needs.values()])))

    def save(self, workspace: Workspace) -> None:
        text, path = json.dumps(asdict(self), indent=1), _path(workspace, self.id)
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text)

    @staticmethod
    def load(workspace: Workspace, job_id: str) -> Job:
        return Job(**json.loads(_path(workspace, job_id).read_bytes()))


def is_listing(name: str) -> bool:
    """Whether an input is one of the dataset stage's files, such as `train_labels`."""
    return name.endswith(("_images", "_labels"))


def _path(workspace: Workspace, job_id: str) -> Path:
    return workspace.state / "jobs" / f"{job_id}.json"
