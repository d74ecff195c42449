"""What a head makes of images that it has not learnt from, as an audit's folds store it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from rcnn.boxes import Detections
from rcnn.evaluation.stored_detections import IMAGES_A_PART, load_detections, save_part
from rcnn.tensor_file import load_tensors, save_tensors

_FOUND, _AT_LABELS = "found", "at_labels.safetensors"


@dataclass(frozen=True)
class Opinion:
    found: Detections  # faint ones too
    at_labels: np.ndarray  # (objects, classes) the scores of each labelled box, as it was drawn


def save_opinions(folder: Path, opinions: Mapping[str, Opinion], classes: Sequence[str]) -> None:
    """`opinions` go by the images' ids."""
    for part, some in enumerate(batched(opinions.values(), IMAGES_A_PART, strict=False)):
        about = {"classes": classes, "images": len(opinions)}
        save_part(folder / _FOUND, part, [opinion.found for opinion in some], about)
    scores = [opinion.at_labels for opinion in opinions.values()]
    arrays = {"scores": np.concatenate(scores, dtype=np.float32), "ends": np.cumsum(list(map(len, scores)))}
    save_tensors(folder / _AT_LABELS, arrays, list(opinions))


def load_opinions(folder: Path) -> tuple[dict[str, Opinion], list[str]]:
    """And the classes."""
    (arrays, ids), (found, about) = load_tensors(folder / _AT_LABELS), load_detections(folder / _FOUND)
    opinions = map(Opinion, found, np.split(arrays["scores"], arrays["ends"][:-1]), strict=True)
    return dict(zip(ids, opinions, strict=True)), about["classes"]
