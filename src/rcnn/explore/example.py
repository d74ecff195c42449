"""Which test image shows R-CNN's steps best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rcnn.boxes import Detections, pairwise_iou
from rcnn.data.dataset import Sample

SHOWN_SCORE = 0.5
FOUND_IOU = 0.5


@dataclass(frozen=True)
class Example:
    objects: int
    mistakes: int  # objects that were missed, and shown detections that found none
    gain: float  # what box regression adds to the objects' mean IoU

    @staticmethod
    def of(sample: Sample, without_regression: Detections, final: Detections) -> Example:
        before, after = (
            class_overlaps(sample, found[found.scores >= SHOWN_SCORE])
            for found in (without_regression, final)
        )
        best = after.max(axis=1, initial=0)
        found = len({row.argmax() for row in after[best >= FOUND_IOU]})  # a detection finds one object
        gains = best - before.max(axis=1, initial=0)
        return Example(len(best), int(sum(after.shape) - 2 * found), float(gains.sum() / max(len(best), 1)))


def class_overlaps(sample: Sample, found: Detections) -> np.ndarray:
    """(objects, detections) IoU, or 0 between different classes."""
    return pairwise_iou(sample.boxes, found.boxes) * (sample.labels[:, None] == found.labels)


def clearest(examples: Sequence[Example]) -> int:
    """Of the images with the fewest mistakes, and several objects if possible, the one with the largest gain."""

    def merit(index: int) -> tuple[float, ...]:
        example = examples[index]
        return example.objects > 0, -example.mistakes, example.objects > 1, example.gain

    return max(range(len(examples)), key=merit)
