"""Training images as the trainers see them, with features that are read only when needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rcnn.boxes import best_match
from rcnn.data.dataset import Sample
from rcnn.networks.regions import LayerReader, Regions
from rcnn.parallel import ordered_map

# C and lambda are tuned for features of this mean length (R-CNN's released code).
MEAN_NORM = 20
NORM_IMAGES, NORM_REGIONS = 32, 256
BACKGROUND, IGNORED = 0, -1  # softmax labels; classes count from 1


@dataclass(frozen=True)
class Example:
    sample: Sample
    load: Callable[[], Regions]  # whose boxes are `training_boxes`


def training_boxes(sample: Sample, proposals: np.ndarray) -> np.ndarray:
    """The objects that are not difficult, then the proposals."""
    return np.concatenate([sample.boxes[~sample.difficult], proposals], dtype=np.float32)


def object_labels(sample: Sample) -> np.ndarray:
    """The classes of the first rows of `training_boxes`."""
    return sample.labels[~sample.difficult]


def softmax_labels(
    sample: Sample, boxes: np.ndarray, classes: Sequence[str], positive_iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each box's label, and its best-matching object among those that are not difficult."""
    overlap, nearest = best_match(boxes, sample.boxes[~sample.difficult])
    on_difficult = best_match(boxes, sample.boxes[sample.difficult])[0] >= positive_iou
    labels = np.where(on_difficult, IGNORED, BACKGROUND)
    numbers = np.array([classes.index(name) + 1 for name in object_labels(sample)], int)
    labels[overlap >= positive_iou] = numbers[nearest[overlap >= positive_iou]]
    return labels, nearest


def feature_scale(examples: Sequence[Example], read: LayerReader, workers: int) -> float:
    """The constant that brings the layer's mean norm to `MEAN_NORM`, from evenly spaced images and regions."""

    def norms(example: Example) -> np.ndarray:
        regions = example.load()
        return np.linalg.norm(read(regions[:: 1 + len(regions.boxes) // NORM_REGIONS]), axis=1)

    measured = np.concatenate(
        list(ordered_map(norms, examples[:: 1 + len(examples) // NORM_IMAGES], workers))
    )
    return MEAN_NORM / float(measured.mean()) if measured.any() else 1.0
