"""The boxes and objects that overlap, found without comparing all with all."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rcnn.boxes import areas, intersection

# Candidate pairs examined at once: bounds memory, and fits the processor's cache.
PAIRS_AT_ONCE = 1 << 14

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # the box's index, the object's index, and their IoU


def overlapping_pairs(
    boxes: np.ndarray,
    groups: np.ndarray,
    objects: np.ndarray,
    object_groups: np.ndarray,
    min_iou: float,
    crowd: np.ndarray | None = None,
) -> Pairs:
    """Every box and object of one group with IoU >= `min_iou` > 0.

    Against an object flagged in `crowd`, the overlap is the share of the box that lies inside it.
    """
    kept = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
    for box, target in _candidates(boxes, groups, objects, object_groups):
        a, b = boxes.take(box, axis=0).astype(np.float64), objects.take(target, axis=0).astype(np.float64)
        shared = intersection(a, b)
        union = areas(a) + areas(b) - shared
        if crowd is not None:
            union = np.where(crowd[target], areas(a), union)
        iou = np.divide(shared, union, out=np.zeros(len(box)), where=shared > 0)
        close = iou >= min_iou
        kept.append((box[close].astype(np.int32), target[close].astype(np.int32), iou[close]))
    box, target, iou = (np.concatenate(column) for column in zip(*kept, strict=True))
    return box, target, iou


def _candidates(
    boxes: np.ndarray, groups: np.ndarray, objects: np.ndarray, object_groups: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (box, object) indices that include every pair of one group whose x ranges meet.

    The groups are laid side by side on one axis, where each box's candidates are a run of the sorted objects.
    """
    low, high = float(objects[:, 0].min(initial=0)) - 1, float(objects[:, 2].max(initial=0)) + 1

    def along(x: np.ndarray, group: np.ndarray) -> np.ndarray:
        return group * (high - low) + np.clip(x, low, high)

    left = along(objects[:, 0], object_groups)
    order = np.argsort(left, kind="stable")
    reach = np.maximum.accumulate(along(objects[:, 2], object_groups)[order])
    visit = np.argsort(groups, kind="stable")  # neighbours in memory are looked up together
    first = np.searchsorted(reach, along(boxes[:, 0], groups)[visit])
    last = np.searchsorted(left[order], along(boxes[:, 2], groups)[visit], side="right")
    counts = np.maximum(last - first, 0)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // PAIRS_AT_ONCE)) + 1
    for start, stop in pairwise([0, *cuts, len(counts)]):
        count = counts[start:stop]
        position = np.repeat(first[start:stop] - (np.cumsum(count) - count), count) + np.arange(count.sum())
        yield np.repeat(visit[start:stop], count), order[position]
