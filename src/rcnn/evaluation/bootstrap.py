"""How far mAP would move on another sample of test images: a bootstrap over images."""

from dataclasses import dataclass

import numpy as np

from rcnn.errors import RcnnError
from rcnn.evaluation.average_precision import Evaluation, eleven_point_ap

RESAMPLES = 1000
# Detections times resamples handled at once: bounds memory.
CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Interval:
    value: float  # on the test set as it is
    low: float
    high: float


def map_interval(
    evaluation: Evaluation, *, resamples: int = RESAMPLES, level: float = 0.95, seed: int = 0
) -> Interval:
    """The 11-point mAP with its confidence interval."""
    copies = _draw(evaluation, resamples, seed)
    return _interval(evaluation.map, resampled_map(evaluation, copies), level, lowest=0.0)


def paired_difference(
    variant: Evaluation,
    baseline: Evaluation,
    *,
    resamples: int = RESAMPLES,
    level: float = 0.95,
    seed: int = 0,
) -> Interval:
    """`variant.map - baseline.map`. Both are scored on the same resamples, so the luck they share cancels."""
    if variant.tables.image_ids != baseline.tables.image_ids:
        raise RcnnError(
            "A paired comparison needs both runs evaluated on the same images, in the same order."
        )
    copies = _draw(variant, resamples, seed)
    differences = resampled_map(variant, copies) - resampled_map(baseline, copies)
    return _interval(variant.map - baseline.map, differences, level, lowest=-1.0)


def resampled_map(evaluation: Evaluation, copies: np.ndarray) -> np.ndarray:
    """(images, resamples) copies of each image -> (resamples,) mAP, NaN for a resample without objects.

    Matching happens within an image, so it is not repeated: each detection just counts as often as its image.
    """
    tables, matches, objects = evaluation.tables, evaluation.matches, evaluation.tables.objects
    total, classes = np.zeros(copies.shape[1]), np.zeros(copies.shape[1])
    for label, rows in enumerate(tables.class_rows()):
        object_images = objects.image[(objects.label == label) & ~objects.difficult]
        true, false, images = matches.true[rows], matches.false[rows], tables.found.image[rows]
        mistakes_before = np.cumsum(false)[true]
        # False detections below the last true one cannot change AP, and are most of the list.
        true_images, false_images = images[true], images[false][: mistakes_before.max(initial=0)]
        step = max(1, CELLS_AT_ONCE // (1 + len(object_images) + len(false_images)))
        for start in range(0, copies.shape[1], step):
            part = slice(start, start + step)
            weights = np.ascontiguousarray(copies[:, part])
            count = weights.take(object_images, axis=0).sum(axis=0, dtype=np.int32)
            hits = _running_total(weights, true_images)[1:]
            mistakes = _running_total(weights, false_images).take(mistakes_before, axis=0)
            total[part] += eleven_point_ap(hits, hits / np.maximum(hits + mistakes, 1), np.maximum(count, 1))
            classes[part] += count > 0
    return total / np.where(classes > 0, classes, np.nan)


def _running_total(weights: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Row i is the sum of the weights of the first i images."""
    total = np.zeros((len(images) + 1, weights.shape[1]), np.int32)
    np.cumsum(weights.take(images, axis=0), axis=0, dtype=np.int32, out=total[1:])
    return total


def _draw(evaluation: Evaluation, resamples: int, seed: int) -> np.ndarray:
    if resamples < 2:
        raise RcnnError(f"A bootstrap needs at least 2 resamples, not {resamples}.")
    images, rng = len(evaluation.tables.image_ids), np.random.default_rng(seed)
    copies = np.empty((images, resamples), np.uint8)  # one image drawn 256 times: never in practice
    for resample in range(resamples):
        copies[:, resample] = np.bincount(rng.integers(images, size=images), minlength=images)
    return copies


def _interval(value: float, resampled: np.ndarray, level: float, lowest: float) -> Interval:
    if not 0 < level < 1:
        raise RcnnError(f"The confidence level must be between 0 and 1, not {level}.")
    # Repeated images lift interpolated precision, so the resamples give the spread but not the centre.
    low, middle, high = np.nanquantile(resampled, [(1 - level) / 2, 0.5, (1 + level) / 2])
    return Interval(
        value, max(lowest, float(value + (low - middle))), min(1.0, float(value + (high - middle)))
    )
