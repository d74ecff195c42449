"""Fine-tuning's checkpoint, from which a run that was stopped goes on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rcnn.errors import RcnnError
from rcnn.tensor_file import Arrays, load_tensors, save_tensors


class Checkpoints(Protocol):
    def load(self) -> Arrays | None: ...
    def save(self, arrays: Arrays) -> None: ...


@dataclass(frozen=True)
class CheckpointFile:
    path: Path

    def load(self) -> Arrays | None:
        try:
            return load_tensors(self.path)[0]
        except RcnnError:  # absent or damaged: start from the first step
            return None

    def save(self, arrays: Arrays) -> None:
        save_tensors(self.path, arrays)
