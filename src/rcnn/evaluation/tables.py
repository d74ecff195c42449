"""Every object and every detection of a split as one flat table each, so that no metric loops over images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rcnn.boxes import Detections, areas
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError

# Candidate pairs examined at once: bounds memory, and fits the processor's cache.
PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Rows:
    image: np.ndarray  # (N,) index into the samples
    label: np.ndarray  # (N,) index into `Tables.names`
    boxes: np.ndarray  # (N, 4)


@dataclass(frozen=True)
class Objects(Rows):
    """In the order of the samples."""

    difficult: np.ndarray  # (N,) bool


@dataclass(frozen=True)
class Found(Rows):
    """Class by class, best first. Equal scores keep the order in which they were given."""

    scores: np.ndarray  # (N,)


@dataclass(frozen=True)
class Tables:
    names: tuple[str, ...]
    image_ids: tuple[str, ...]
    image_areas: np.ndarray  # (images,)
    objects: Objects
    found: Found

    def class_rows(self) -> list[slice]:
        """For each name, its rows of `found`."""
        starts = np.searchsorted(self.found.label, np.arange(len(self.names) + 1))
        return [slice(start, stop) for start, stop in pairwise(starts)]

    def object_counts(self, wanted: np.ndarray) -> np.ndarray:
        """For each name, how many of its objects the mask `wanted` holds."""
        return np.bincount(self.objects.label[wanted], minlength=len(self.names))

    def cells(self, rows: Rows) -> np.ndarray:
        """One number for each combination of image and class."""
        return rows.image.astype(np.int64) * len(self.names) + rows.label


def tabulate(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str] = ()
) -> Tables:
    """`detections[i]` belongs to `samples[i]`. The names are `classes`, then any other label that occurs."""
    if len(samples) != len(detections):
        raise RcnnError(f"There are {len(samples)} images to evaluate but detections for {len(detections)}.")
    if all(sample.difficult.all() for sample in samples):
        raise RcnnError(
            "The test images have no objects (difficult ones aside), so there is nothing to score."
        )
    numbers = {str(name): number for number, name in enumerate(dict.fromkeys(classes))}

    def columns(items: Sequence[Sample] | Sequence[Detections]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        image = np.repeat(np.arange(len(items), dtype=np.int32), [len(item.labels) for item in items])
        labels = (numbers.setdefault(name, len(numbers)) for item in items for name in item.labels.tolist())
        boxes = np.concatenate([item.boxes.reshape(-1, 4) for item in items])
        return image, np.fromiter(labels, np.int32, len(image)), boxes

    objects = Objects(
        *columns(samples), np.concatenate([sample.difficult for sample in samples]).astype(bool)
    )
    image, label, boxes = columns(detections)
    scores = np.concatenate([found.scores for found in detections])
    broken = ~(np.isfinite(scores) & np.isfinite(boxes).all(axis=1))
    if broken.any():
        raise RcnnError(f"A detection in image {samples[image[broken][0]].id} has NaN or infinity in it.")
    order = np.lexsort((-scores, label))
    return Tables(
        names=tuple(numbers),
        image_ids=tuple(sample.id for sample in samples),
        image_areas=np.array([sample.width * sample.height for sample in samples], np.float64),
        objects=objects,
        found=Found(image[order], label[order], boxes[order], scores[order]),
    )


def overlapping_pairs(
    boxes: np.ndarray,
    groups: np.ndarray,
    objects: np.ndarray,
    object_groups: np.ndarray,
    min_iou: float,
    crowd: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Box index, object index and IoU of every pair in one group with IoU >= `min_iou` > 0.

    Against an object flagged in `crowd`, the overlap is the share of the box that lies inside it.
    """
    kept = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
    for box, target in _candidates(boxes, groups, objects, object_groups):
        a, b = boxes.take(box, axis=0).astype(np.float64), objects.take(target, axis=0).astype(np.float64)
        width = np.minimum(a[:, 2], b[:, 2]) - np.maximum(a[:, 0], b[:, 0])
        height = np.minimum(a[:, 3], b[:, 3]) - np.maximum(a[:, 1], b[:, 1])
        shared = np.maximum(width, 0) * np.maximum(height, 0)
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
    low, high = float(objects[:, 0].min()) - 1, float(objects[:, 2].max()) + 1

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


def first_of_each(values: np.ndarray) -> np.ndarray:
    """The index at which each distinct value first occurs."""
    return np.unique(values, return_index=True)[1]
