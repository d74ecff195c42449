"""How far mAP would move on another sample of test images: a bootstrap over images."""

from array import array
from dataclasses import dataclass

import numpy as np

from rcnn.errors import RcnnError
from rcnn.evaluation.average_precision import Evaluation, eleven_point_ap, next_hits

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
    """(resamples, images) copies of each image -> (resamples,) mAP, NaN for a resample without objects.

    Matching happens within an image, so it is not repeated: each detection just counts as often as its image.
    """
    tables, objects, true = evaluation.tables, evaluation.tables.objects, evaluation.hits
    resamples, images = copies.shape
    false = _mistakes_in_order(evaluation)
    ends = np.searchsorted(false, np.arange(len(true) + 1) * images)
    total, classes = np.zeros(resamples), np.zeros(resamples)
    for label, rows in enumerate(tables.class_rows(true)):
        object_images = objects.image[(objects.label == label) & ~objects.difficult]
        false_images = false[ends[rows.start] : ends[rows.stop]] % images
        # The false detections between two hits form a run, of which only the sum matters.
        runs, runs_before = np.unique(
            ends[rows.start : rows.stop + 1] - ends[rows.start], return_inverse=True
        )
        step = max(1, CELLS_AT_ONCE // (1 + len(object_images) + len(false_images)))
        for start in range(0, resamples, step):
            part = slice(start, start + step)
            weights = copies[part].astype(np.int32)
            count = weights.take(object_images, axis=1).sum(axis=1)
            hits = weights.take(true.image[rows], axis=1).cumsum(axis=1)
            in_runs = np.add.reduceat(weights.take(false_images, axis=1), runs[:-1], axis=1, dtype=np.int32)
            mistakes = np.pad(in_runs, ((0, 0), (1, 0))).cumsum(axis=1).take(runs_before[1:], axis=1)
            precision = hits / np.maximum(hits + mistakes, 1)
            total[part] += eleven_point_ap(hits.T, precision.T, np.maximum(count, 1))
            classes[part] += count > 0
    return total / np.where(classes > 0, classes, np.nan)


def _mistakes_in_order(evaluation: Evaluation) -> np.ndarray:
    """Sorted, for each false detection: the row of the next hit times the number of images, plus its own image.

    Those below their class's last hit cannot change AP, and are left out.
    """
    tables = evaluation.tables
    growing = array("q")  # grows in place, where concatenating needs twice the room
    for found, row in next_hits(tables, evaluation.hits, evaluation.mistakes()):
        growing.frombytes((row * len(tables.image_ids) + found.image).tobytes())
    codes = np.asarray(growing)
    codes.sort()
    return codes


def _draw(evaluation: Evaluation, resamples: int, seed: int) -> np.ndarray:
    if resamples < 2:
        raise RcnnError(f"A bootstrap needs at least 2 resamples, not {resamples}.")
    images, rng = len(evaluation.tables.image_ids), np.random.default_rng(seed)
    copies = np.empty((resamples, images), np.uint8)  # one image drawn 256 times: never in practice
    for resample in range(resamples):
        copies[resample] = np.bincount(rng.integers(images, size=images), minlength=images)
    return copies


def _interval(value: float, resampled: np.ndarray, level: float, lowest: float) -> Interval:
    if not 0 < level < 1:
        raise RcnnError(f"The confidence level must be between 0 and 1, not {level}.")
    # Repeated images lift interpolated precision, so the resamples give the spread but not the centre.
    low, middle, high = np.nanquantile(resampled, [(1 - level) / 2, 0.5, (1 + level) / 2])
    return Interval(
        value, max(lowest, float(value + (low - middle))), min(1.0, float(value + (high - middle)))
    )
