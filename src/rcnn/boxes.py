"""Box geometry.

A box is `(x1, y1, x2, y2)`, 0-based with exclusive ends, in the pixels of the upright original image.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# A regressor far from its training data must not blow a box up by more than this factor.
MAX_LOG_SCALE = float(np.log(1000 / 16))


@dataclass(frozen=True)
class Detections:
    """What a detector found in one image, best first."""

    boxes: np.ndarray  # (N, 4) float32
    scores: np.ndarray  # (N,) float32
    labels: np.ndarray  # (N,) class names

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[rows], scores=self.scores[rows], labels=self.labels[rows])


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(..., 4) -> (..., 2) widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2] / 2 + boxes[..., 2:] / 2  # their sum could overflow a small integer type


def from_centres(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def areas(boxes: np.ndarray) -> np.ndarray:
    size = sizes(np.asarray(boxes, np.float64))
    return size[..., 0] * size[..., 1]


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4), (..., 4) -> (...) shared areas. The two are broadcast against each other."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def pairwise_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, 4), (M, 4) -> (N, M) shared areas."""
    return intersection(np.asarray(first)[:, None], second)


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, 4), (M, 4) -> (N, M) intersection over union. Boxes without area overlap nothing."""
    shared = pairwise_intersection(first, second)
    union = areas(first)[:, None] + areas(second)[None] - shared
    return shared / np.maximum(union, np.finfo(np.float64).tiny)


def best_match(boxes: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each box, its highest IoU with an object and that object's index; IoU 0 where there is no object."""
    if len(objects) == 0:
        return np.zeros(len(boxes)), np.zeros(len(boxes), np.intp)
    overlaps = pairwise_iou(boxes, objects)
    return overlaps.max(axis=1), overlaps.argmax(axis=1)


def encode(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The offsets `(tx, ty, tw, th)` that move each source box onto its target (R-CNN, appendix C)."""
    shift = (centres(target) - centres(source)) / sizes(source)
    return np.concatenate([shift, np.log(sizes(target) / sizes(source))], axis=-1)


def decode(source: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Undoes `encode`: `decode(source, encode(source, target))` is `target`."""
    centre = centres(source) + offsets[..., :2] * sizes(source)
    return from_centres(centre, sizes(source) * np.exp(np.minimum(offsets[..., 2:], MAX_LOG_SCALE)))


def survivors(boxes: np.ndarray, scores: np.ndarray, iou: float) -> Iterator[int]:
    """Greedy non-maximum suppression: indices, best first, of boxes that overlap no kept box by over `iou`.

    Lazy, so that a caller who wants a few boxes of each of many classes pays only for those.
    A box with NaN or infinity in it is never kept, and so suppresses nothing.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = np.asfortranarray(boxes[order], np.float64)  # each coordinate is read as one run of memory
    area = areas(ranked)
    alive = np.isfinite(area)
    while np.count_nonzero(alive):  # several times as fast as `any`
        best = alive.argmax()
        yield int(order[best])
        shared = intersection(ranked, ranked[best])
        alive &= shared <= iou * (area + area[best] - shared)
        alive[best] = False
