"""The test detections, as the detect stage hands them on: a folder of parts, so that none holds them all."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.boxes import Detections
from rcnn.tensor_file import load_tensors, save_tensors

WITH_BBOX, WITHOUT_BBOX = "with_bbox", "without_bbox"
IMAGES_A_PART = 100


def save_part(folder: Path, part: int, detections: Sequence[Detections], description: dict[str, Any]) -> None:
    """`description` has the model's `classes`, its `backbone`, and the number of `images` in all parts."""
    labels = np.concatenate([found.labels for found in detections])
    numbers = {name: number for number, name in enumerate(description["classes"])}
    arrays = {
        "boxes": np.concatenate([found.boxes for found in detections]),
        "scores": np.concatenate([found.scores for found in detections]),
        "labels": np.array([numbers[name] for name in labels.tolist()], np.int32),
        "starts": np.cumsum([0, *map(len, detections)]),
    }
    save_tensors(_part_file(folder, part), arrays, description)


def load_detections(folder: Path) -> tuple[Sequence[Detections], dict[str, Any]]:
    """One result for each test image, read when it is asked for, and the description."""
    stored = _Stored(folder)
    return stored, stored.description


class _Stored(Sequence[Detections]):
    def __init__(self, folder: Path) -> None:
        self.load = lru_cache(maxsize=1)(lambda part: load_tensors(_part_file(folder, part)))
        self.description = self.load(0)[1]
        self.classes = np.array(self.description["classes"])

    def __len__(self) -> int:
        return self.description["images"]

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[image] for image in chosen]
        part, image = divmod(chosen, IMAGES_A_PART)
        arrays, _ = self.load(part)
        rows = slice(*arrays["starts"][image : image + 2])
        boxes, scores, labels = (arrays[name][rows].copy() for name in ("boxes", "scores", "labels"))
        return Detections(boxes, scores, self.classes.take(labels))


def _part_file(folder: Path, part: int) -> Path:
    return folder / f"{part:05}.safetensors"
