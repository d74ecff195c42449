"""Fine-tuning's checkpoint, kept beside the store until its job is finished."""

from dataclasses import dataclass
from pathlib import Path

from rcnn.errors import RcnnError
from rcnn.tensor_file import Arrays, load_tensors, save_tensors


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
