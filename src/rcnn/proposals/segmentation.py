"""Graph-based segmentation (Felzenszwalb and Huttenlocher, IJCV 2004).

Sorting the edges does not depend on `k`, so one `PixelGraph` serves every `k`. Indices are unsigned
throughout, which spares Numba's test for a negative index at every access.
"""

from dataclasses import dataclass

import numpy as np

from rcnn.compiled import helper, kernel

# A weight w is rounded to the step `STEP_SCALE * sqrt(w)`, which fits 16 bits, so a counting sort orders the
# edges. The root puts the finest steps among light edges. There a large segment grows only if the next step
# is within `k / size` of the last, so even steps of 1/16 of a grey level would shatter skies and walls.
STEP_SCALE = 2048
# The four edges that start at a pixel, as (down, right). With those that end there they make eight.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# Edges are screened in batches: see `_join_similar`.
BATCH = 256


@dataclass(frozen=True)
class PixelGraph:
    """The edges between 8-connected pixels, lightest first."""

    height: int
    width: int
    edges: np.ndarray  # (E,) uint32: 4 * first pixel + direction
    ends: np.ndarray  # uint32: the edges of step s are edges[ends[s - 1] : ends[s]]


def pixel_graph(planes: np.ndarray) -> PixelGraph:
    """Weigh each edge by the distance between its pixels' colours in (C, H, W) float32 planes of 0..255."""
    channels, height, width = planes.shape
    no_edge = int(STEP_SCALE * (256 * channels**0.5) ** 0.5)  # heavier than any edge, so these sort last
    steps = np.full((height, len(DIRECTIONS), width), no_edge, np.uint16)
    _weigh_edges(planes, np.array(DIRECTIONS), np.empty(width, np.float32), steps)
    edges = np.empty(steps.size, np.uint32)
    ends = np.zeros(no_edge + 1, np.uint32)
    _sort_edges(steps, edges, ends)
    return PixelGraph(height, width, edges[: ends[-2]], ends[:-1])


def segment(graph: PixelGraph, k: float, min_size: int) -> np.ndarray:
    """(H, W) uint32 segment labels, numbered from 0 in reading order. A larger `k` gives larger segments."""
    pixels = graph.height * graph.width
    offsets = np.array([max(down * graph.width + right, 0) for down, right in DIRECTIONS], np.uint32)
    parent = np.arange(pixels, dtype=np.uint32)
    size = np.ones(pixels, np.uint32)
    threshold = np.float32(k)
    limit = np.full(pixels, threshold, np.float32)
    pairs = np.empty((len(graph.edges) + 1, 2), np.uint32)
    refused = _join_similar(graph.edges, graph.ends, offsets, threshold, min_size, parent, size, limit, pairs)
    _join_small(pairs[:refused], min_size, parent, size)
    labels = np.full(pixels, pixels, np.uint32)
    _number_segments(parent, labels)
    return labels.reshape(graph.height, graph.width)


@kernel
def _weigh_edges(planes: np.ndarray, directions: np.ndarray, squares: np.ndarray, steps: np.ndarray) -> None:
    channels, height, width = planes.shape
    for y in range(height):
        for direction in range(len(directions)):
            down, right = directions[direction, 0], directions[direction, 1]
            if y + down == height:
                continue
            start, count = int(right < 0), width - abs(right)
            for x in range(count):
                squares[x] = 0
            for channel in range(channels):
                here, there = planes[channel, y, start:], planes[channel, y + down, start + right :]
                for x in range(count):
                    squares[x] += (here[x] - there[x]) * (here[x] - there[x])
            row = steps[y, direction, start:]
            for x in range(count):
                row[x] = np.int32(np.sqrt(np.sqrt(squares[x])) * np.float32(STEP_SCALE) + np.float32(0.5))


@kernel
def _sort_edges(steps: np.ndarray, edges: np.ndarray, ends: np.ndarray) -> None:
    """Counting sort. `ends` holds the counts, then where each step starts, and at last where it ends."""
    height, directions, width = steps.shape
    for y in range(height):
        for direction in range(directions):
            for x in range(width):
                ends[steps[y, direction, x]] += 1
    total = 0
    for step in range(len(ends)):
        ends[step], total = total, total + ends[step]
    for y in range(height):
        for direction in range(directions):
            for x in range(width):
                step = steps[y, direction, x]
                place = ends[step]
                ends[step] = place + 1
                edges[place] = 4 * (y * width + x) + direction


@helper
def _find(parent: np.ndarray, pixel: int) -> int:
    """The root of a pixel's segment. Halves the path on the way."""
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@helper
def _climb(parent: np.ndarray, pixel: np.uint32) -> int:
    """An ancestor that is usually the root, found without a branch."""
    parent[pixel] = ancestor = parent[parent[parent[pixel]]]
    return ancestor


@helper
def _needs_joining(size: np.ndarray, min_size: int, first: int, second: int) -> bool:
    """Exact for roots. Other nodes keep an old, smaller size, so for them it errs only toward true."""
    return (first != second) & (min(size[first], size[second]) < min_size)


@helper
def _union(parent: np.ndarray, size: np.ndarray, first: int, second: int) -> int:
    """Hang the smaller of two roots under the larger, and return the larger."""
    larger = first if size[first] >= size[second] else second
    size[larger] = size[first] + size[second]
    parent[first] = parent[second] = larger
    return larger


@kernel
def _join_similar(
    edges: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    k: np.float32,
    min_size: int,
    parent: np.ndarray,
    size: np.ndarray,
    limit: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Join segments across each edge below both their limits: the heaviest edge inside, plus `k / size`.

    Leaves the refused edges that touch a small segment at the start of `pairs`, and returns their number.
    """
    refused = 0
    done = 0
    for step in range(len(ends)):
        weight = np.float32(step * step * STEP_SCALE**-2.0)
        while done < ends[step]:
            batch = edges[done : min(done + BATCH, ends[step])]
            done += len(batch)
            # Most edges lie inside a segment. Dropping them in a loop without branches lets the processor
            # overlap the cache misses, where a mispredicted branch an edge would make it wait for each.
            crossing = pairs[refused:]
            count = np.uint32(0)
            for index in range(len(batch)):
                start = np.uint32(batch[index] >> 2)
                end = np.uint32(start + offsets[np.uint32(batch[index] & 3)])
                first, second = _climb(parent, start), _climb(parent, end)
                crossing[count, 0], crossing[count, 1] = first, second
                count = np.uint32(count + (first != second))
            for index in range(count):
                first, second = _find(parent, crossing[index, 0]), _find(parent, crossing[index, 1])
                if first == second:
                    continue
                if weight < min(limit[first], limit[second]):
                    root = _union(parent, size, first, second)
                    limit[root] = weight + k / np.float32(size[root])
                else:
                    pairs[refused, 0], pairs[refused, 1] = first, second
                    refused += _needs_joining(size, min_size, first, second)
    return refused


@kernel
def _join_small(pairs: np.ndarray, min_size: int, parent: np.ndarray, size: np.ndarray) -> None:
    """Join each segment under `min_size` to a neighbour, lightest edge first."""
    for done in range(0, len(pairs), BATCH):
        batch = pairs[done : done + BATCH]
        count = np.uint32(0)
        for index in range(len(batch)):
            first, second = _climb(parent, batch[index, 0]), _climb(parent, batch[index, 1])
            batch[count, 0], batch[count, 1] = first, second
            count = np.uint32(count + _needs_joining(size, min_size, first, second))
        for index in range(count):
            first, second = _find(parent, batch[index, 0]), _find(parent, batch[index, 1])
            if _needs_joining(size, min_size, first, second):
                _union(parent, size, first, second)


@kernel
def _number_segments(parent: np.ndarray, labels: np.ndarray) -> None:
    """`labels` comes filled with its own length, which stands for no label yet."""
    count = 0
    for pixel in range(len(parent)):
        root = _find(parent, parent[pixel])
        if labels[root] == len(labels):
            labels[root] = count
            count += 1
        labels[pixel] = labels[root]
