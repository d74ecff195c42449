"""A labelled dataset in memory, whatever format it came from."""

from dataclasses import dataclass, field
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
    # (N,) bool: COCO's crowd regions, which are also difficult. Left out, no object is one.
    crowd: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    image_id: int | str | None = None  # what a COCO results file calls this image
    thumbnail: bytes = b""  # only where the images were decoded to be checked

    def __post_init__(self) -> None:
        if len(self.crowd) == 0:
            object.__setattr__(self, "crowd", np.zeros(len(self.boxes), bool))


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, tuple[Sample, ...]]
    notes: tuple[str, ...] = ()  # what was left out or decided, for the user to read
    # The dataset's own classes in its own order, unused ones included, each with its id in COCO results:
    # COCO's id, or YOLO's index plus 1 as Ultralytics writes it. Empty where the format numbers no classes.
    category_ids: dict[str, int] = field(default_factory=dict)

    @property
    def samples(self) -> tuple[Sample, ...]:
        """Every image once, sorted by id, though splits such as `train` and `trainval` overlap."""
        by_id = {sample.id: sample for split in self.splits.values() for sample in split}
        return tuple(by_id[key] for key in sorted(by_id))
