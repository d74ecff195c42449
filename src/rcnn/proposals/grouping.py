"""Hierarchical grouping (Uijlings et al., algorithm 1): merge the most similar neighbours until one is left.

Every pair of neighbours keeps one slot from start to end. A merge points the pair at the new region or
retires it, and a tournament over the slots names the most similar pair, so memory never grows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rcnn.boxes import areas
from rcnn.compiled import helper, kernel
from rcnn.params.proposals import Weights
from rcnn.proposals.descriptors import Segments

NONE = -1
# A tournament entry is one integer: the similarity (at most 4) in fixed point, above the pair's number.
PAIR_BITS = 28
SIMILARITY_SCALE = 2.0**32


@dataclass(frozen=True)
class Hierarchy:
    """Regions 0 to N - 1 are the segments, merge `i` makes region `N + i`, and the last is the image."""

    labels: np.ndarray  # (H, W) the segment of each pixel
    merges: np.ndarray  # (N - 1, 2) the two regions that each merge joins
    boxes: np.ndarray  # (2 N - 1, 4) each region's box
    coverage: np.ndarray  # (2 N - 1,) the share of its box that each region fills

    def mask(self, region: int) -> np.ndarray:
        """(H, W) bool: the pixels of a region."""
        inside = np.zeros(len(self.boxes), bool)
        inside[region] = True
        for step in reversed(range(len(self.merges))):
            inside[self.merges[step]] |= inside[len(self.merges) + 1 + step]
        return inside[self.labels]

    def cut(self, regions: int) -> np.ndarray:
        """(H, W): the region of each pixel once no more than `regions` are left."""
        segments = len(self.merges) + 1
        owner = np.arange(len(self.boxes))
        for step in reversed(range(segments - max(regions, 1))):
            owner[self.merges[step]] = owner[segments + step]
        return owner[self.labels]


class _Regions(NamedTuple):
    """The regions that are left. A merged region takes over the row of its first part."""

    numbers: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    colour: np.ndarray
    texture: np.ndarray


class _Graph(NamedTuple):
    """Pair `p` joins rows `ends[2 p]` and `ends[2 p + 1]`. Each row has a linked list of its ends."""

    ends: np.ndarray
    next_end: np.ndarray
    first_end: np.ndarray
    last_met: np.ndarray  # for each row, the last merge that it was seen to neighbour


def group(segments: Segments, weights: Weights) -> Hierarchy:
    """Merge by `a1 * colour + a2 * texture + a3 * size + a4 * fill`, where `weights` is `a1`..`a4`.

    No weight may exceed 1. Scaling them all alike changes no merge.
    """
    count, pairs = len(segments.sizes), len(segments.neighbours)
    regions = _Regions(
        np.arange(count, dtype=np.int32),
        segments.sizes.copy(),
        segments.boxes.copy(),
        segments.colour[:, : None if weights[0] else 0].copy(),
        segments.texture[:, : None if weights[1] else 0].copy(),
    )
    graph = _Graph(
        ends=segments.neighbours.flatten(),
        next_end=np.empty(2 * pairs, np.int32),
        first_end=np.full(count, NONE, np.int32),
        last_met=np.full(count, NONE, np.int32),
    )
    tournament = np.empty(2 * pairs, np.int64)
    merges = np.empty((count - 1, 2), np.int32)
    boxes = np.concatenate([segments.boxes, np.empty((count - 1, 4), np.int32)])
    sizes = np.concatenate([segments.sizes, np.empty(count - 1, np.int32)])
    _merge_all(
        regions,
        np.array(weights, np.float64),
        segments.labels.size,
        graph,
        tournament,
        merges,
        boxes[count:],
        sizes[count:],
    )
    return Hierarchy(segments.labels, merges, boxes, sizes / areas(boxes))


@helper
def _intersection(histograms: np.ndarray, first: int, second: int) -> np.float32:
    total = np.float32(0)
    for index in range(histograms.shape[1]):
        total += min(histograms[first, index], histograms[second, index])
    return total


@helper
def _joint_box(boxes: np.ndarray, first: int, second: int) -> tuple[int, int, int, int]:
    return (
        min(boxes[first, 0], boxes[second, 0]),
        min(boxes[first, 1], boxes[second, 1]),
        max(boxes[first, 2], boxes[second, 2]),
        max(boxes[first, 3], boxes[second, 3]),
    )


@helper
def _similarity(regions: _Regions, weights: np.ndarray, image_size: int, first: int, second: int) -> float:
    x1, y1, x2, y2 = _joint_box(regions.boxes, first, second)
    joint_size = regions.sizes[first] + regions.sizes[second]
    return (
        weights[0] * _intersection(regions.colour, first, second)
        + weights[1] * _intersection(regions.texture, first, second)
        + weights[2] * (1 - joint_size / image_size)
        + weights[3] * (1 - ((x2 - x1) * (y2 - y1) - joint_size) / image_size)
    )


@helper
def _blend(histograms: np.ndarray, kept: int, absorbed: int, share: np.float32) -> None:
    for index in range(histograms.shape[1]):
        histograms[kept, index] += share * (histograms[absorbed, index] - histograms[kept, index])


@helper
def _absorb(regions: _Regions, kept: int, absorbed: int) -> None:
    sizes, boxes = regions.sizes, regions.boxes
    sizes[kept] += sizes[absorbed]
    share = np.float32(sizes[absorbed] / sizes[kept])
    _blend(regions.colour, kept, absorbed, share)
    _blend(regions.texture, kept, absorbed, share)
    boxes[kept, 0], boxes[kept, 1], boxes[kept, 2], boxes[kept, 3] = _joint_box(boxes, kept, absorbed)


@helper
def _enter(tournament: np.ndarray, pair: int, entry: int) -> None:
    """Set a pair's entry. Node `n` holds the larger of nodes `2 n` and `2 n + 1`, so node 1 has the best."""
    node = np.uint64(len(tournament) // 2 + pair)
    tournament[node] = entry
    while node > np.uint64(1):
        entry = max(entry, tournament[node ^ np.uint64(1)])
        node >>= np.uint64(1)
        tournament[node] = entry


@helper
def _entry(similarity: float, pair: int) -> int:
    return int(similarity * SIMILARITY_SCALE) << PAIR_BITS | pair


@kernel
def _merge_all(
    regions: _Regions,
    weights: np.ndarray,
    image_size: int,
    graph: _Graph,
    tournament: np.ndarray,
    merges: np.ndarray,
    merged_boxes: np.ndarray,
    merged_sizes: np.ndarray,
) -> None:
    ends, next_end, first_end, last_met = graph
    count, pairs = len(first_end), len(ends) // 2
    for end in range(len(ends)):
        next_end[end], first_end[ends[end]] = first_end[ends[end]], end
    for pair in range(pairs):
        similarity = _similarity(regions, weights, image_size, ends[2 * pair], ends[2 * pair + 1])
        tournament[pairs + pair] = _entry(similarity, pair)
    for node in range(pairs - 1, 0, -1):
        tournament[node] = max(tournament[2 * node], tournament[2 * node + 1])

    for step in range(count - 1):
        best = tournament[1] & ((1 << PAIR_BITS) - 1)
        kept, absorbed = ends[2 * best], ends[2 * best + 1]
        merges[step, 0], merges[step, 1] = regions.numbers[kept], regions.numbers[absorbed]
        regions.numbers[kept] = count + step
        _absorb(regions, kept, absorbed)
        merged_sizes[step] = regions.sizes[kept]
        for side in range(4):
            merged_boxes[step, side] = regions.boxes[kept, side]

        # One list replaces the two. It leaves out the pair itself, and repeats of a shared neighbour.
        last_met[kept] = last_met[absorbed] = step
        lists = first_end[kept], first_end[absorbed]
        first_end[kept] = NONE
        for following in lists:
            while following != NONE:
                end, following = following, next_end[following]
                pair, neighbour = end >> 1, ends[end ^ 1]
                if tournament[pairs + pair] == NONE:
                    continue
                entry = NONE
                if last_met[neighbour] != step:
                    last_met[neighbour] = step
                    ends[end] = kept
                    next_end[end], first_end[kept] = first_end[kept], end
                    entry = _entry(_similarity(regions, weights, image_size, kept, neighbour), pair)
                _enter(tournament, pair, entry)
