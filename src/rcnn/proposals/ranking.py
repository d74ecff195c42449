"""One ranked list from the regions of many hierarchies."""

from collections.abc import Sequence

import numpy as np

from rcnn.boxes import sizes
from rcnn.proposals.grouping import Hierarchy
from rcnn.proposals.objectness import objectness, spread


def by_position(trees: Sequence[Hierarchy], min_box: int, seed: int) -> np.ndarray:
    """The paper's ranking: a region's position, 1 for the last merge, times a uniform random number."""
    boxes = np.concatenate([tree.boxes for tree in trees])
    positions = np.concatenate([np.arange(len(tree.boxes), 0, -1) for tree in trees])
    boxes = boxes[np.argsort(positions * np.random.default_rng(seed).random(len(boxes)))]
    return boxes[_worth_keeping(boxes, min_box)]


def by_objectness(trees: Sequence[Hierarchy], min_box: int, pixels: np.ndarray) -> np.ndarray:
    boxes, coverage = candidates(trees, min_box)
    return boxes[spread(boxes, objectness(pixels, boxes, coverage))]


def candidates(trees: Sequence[Hierarchy], min_box: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct boxes, and the share of each that its region fills."""
    boxes = np.concatenate([tree.boxes for tree in trees])
    kept = _worth_keeping(boxes, min_box)
    return boxes[kept], np.concatenate([tree.coverage for tree in trees])[kept]


def _worth_keeping(boxes: np.ndarray, min_box: int) -> np.ndarray:
    """Rising indices of the boxes that are large enough and repeat no earlier one."""
    large = np.flatnonzero((sizes(boxes) >= min_box).all(axis=1))
    _, first = np.unique(boxes[large].astype(np.uint16).view(np.uint64), return_index=True)
    return large[np.sort(first)]
