"""A labelled dataset in memory, whatever format it came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Sample:
    """One image and its objects."""

    id: str  # unique in the dataset, and the same on every machine
    path: Path | None  # None only where a dataset was read without its images
    width: int
    height: int
    boxes: np.ndarray  # (N, 4) float32
    labels: np.ndarray  # (N,) class names
    difficult: np.ndarray  # (N,) bool: neither missed nor found in evaluation, and no example in training


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, tuple[Sample, ...]]
    notes: tuple[str, ...] = ()  # what was left out or decided, for the user to read
