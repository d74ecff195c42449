"""One unit of work, described fully enough that any process on any node can do it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rcnn.files import write_atomically
from rcnn.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Job:
    id: str  # `<stage>/<key>`: a hash of `code`, `declared` values, `needs` and `inputs`
    name: str  # `svm`, `features/train`
    code: str
    declared: list[str]  # the parameters that it may read
    needs: dict[str, str]  # name -> id
    inputs: dict[str, Any]
    recipe: str  # per-image files with the same recipe and name are the same, whichever job made them
    # The rest is no part of the key. It says how to get at things, not what they are.
    params: dict[str, Any]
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

    def upstream(self) -> list[str]:
        return list(self.shards or dict.fromkeys(filter(None, [self.dataset, *self.needs.values()])))

    def save(self, workspace: Workspace) -> None:
        text, path = json.dumps(asdict(self), indent=1), _path(workspace, self.id)
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text)

    @staticmethod
    def load(workspace: Workspace, job_id: str) -> Job:
        return Job(**json.loads(_path(workspace, job_id).read_bytes()))


def _path(workspace: Workspace, job_id: str) -> Path:
    return workspace.state / "jobs" / f"{job_id}.json"
