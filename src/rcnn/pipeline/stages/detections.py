"""The test detections, as the detect stage hands them on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rcnn.boxes import Detections
from rcnn.tensor_file import load_tensors, save_tensors

WITH_BBOX, WITHOUT_BBOX = "detections.safetensors", "detections_without_bbox.safetensors"


def save_detections(
    path: Path, detections: Sequence[Detections], classes: Sequence[str], about: dict[str, str]
) -> None:
    """`classes` are sorted."""
    arrays = {
        "boxes": np.concatenate([found.boxes for found in detections]),
        "scores": np.concatenate([found.scores for found in detections]),
        "labels": np.concatenate(
            [np.searchsorted(classes, found.labels).astype(np.int32) for found in detections]
        ),
        "ends": np.cumsum([len(found) for found in detections]),
    }
    save_tensors(path, arrays, {"classes": classes, "backbone": about})


def load_detections(path: Path) -> tuple[list[Detections], dict]:
    """One result for each test image, and the model's `classes` and `backbone`."""
    arrays, description = load_tensors(path)
    columns = arrays["boxes"], arrays["scores"], np.array(description["classes"])[arrays["labels"]]
    return list(map(Detections, *(np.split(column, arrays["ends"][:-1]) for column in columns))), description
