"""What the similarities know of each segment: size, box, neighbours, and colour and texture histograms."""

from dataclasses import dataclass

import numpy as np

from rcnn.compiled import helper, kernel
from rcnn.proposals.colour import smooth

COLOUR_BINS = 25
TEXTURE_SIGMA = 1.0
TEXTURE_BINS = 10
# The eight directions are four axes, each taken both ways. A slope counts in the direction in which it rises
# and is zero in the opposite one, so pixels vote once an axis, and the zeros are added a segment at a time.
AXES = 4
# The steepest slope that the bins tell apart, in grey levels a pixel. Steeper ones share the last bin.
TEXTURE_RANGE = 30.0


@dataclass(frozen=True)
class Bins:
    """The histogram bins that each pixel votes for. They do not depend on the segmentation."""

    votes: np.ndarray  # (V, H * W) uint8
    count: int  # bins in the whole histogram


@dataclass(frozen=True)
class Segments:
    """The regions that grouping starts from."""

    labels: np.ndarray  # (H, W) uint32
    sizes: np.ndarray  # (N,) int32 pixels
    boxes: np.ndarray  # (N, 4) int32
    neighbours: np.ndarray  # (E, 2) uint32: each pair whose pixels share a side, once, lower label first
    colour: np.ndarray  # (N, 25 C) float32, rows sum to 1; no columns where the term is unused
    texture: np.ndarray  # (N, 80 C) float32, likewise


def colour_bins(planes: np.ndarray) -> Bins:
    """One vote a channel, from (C, H, W) uint8 planes."""
    levels = planes.reshape(len(planes), -1).astype(np.uint16)
    first_bins = COLOUR_BINS * np.arange(len(planes), dtype=np.uint8)[:, None]
    return Bins((levels * COLOUR_BINS >> 8).astype(np.uint8) + first_bins, COLOUR_BINS * len(planes))


def texture_bins(planes: np.ndarray) -> Bins:
    """Four votes a channel, from the Gaussian derivatives of (C, H, W) uint8 planes."""
    channels, height, width = planes.shape
    padded = smooth(np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="symmetric"), TEXTURE_SIGMA)
    votes = np.empty((channels * AXES, height, width), np.uint8)
    _bin_derivatives(padded, np.float32(TEXTURE_BINS / TEXTURE_RANGE), votes)
    return Bins(votes.reshape(len(votes), -1), len(votes) * 2 * TEXTURE_BINS)


def describe(labels: np.ndarray, colour: Bins | None, texture: Bins | None) -> Segments:
    """Describe the segments of (H, W) uint32 labels that run from 0 without gaps."""
    count = int(labels.max()) + 1
    sizes = np.zeros(count, np.int32)
    boxes = np.tile(np.array([labels.shape[1], labels.shape[0], 0, 0], np.int32), (count, 1))
    _measure(labels, sizes, boxes)
    colour_counts, texture_counts = _counts(labels, count, colour), _counts(labels, count, texture)
    _add_zero_slopes(texture_counts.reshape(-1, 2, TEXTURE_BINS))
    return Segments(
        labels, sizes, boxes, _neighbours(labels), _normalised(colour_counts), _normalised(texture_counts)
    )


def _neighbours(labels: np.ndarray) -> np.ndarray:
    keys = np.empty(2 * labels.size, np.int64)
    keys = np.sort(keys[: _list_contacts(labels, keys)])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.stack([keys >> 32, keys], axis=1).astype(np.uint32)


def _counts(labels: np.ndarray, segments: int, bins: Bins | None) -> np.ndarray:
    counts = np.zeros((segments, bins.count if bins else 0), np.int32)
    if bins:
        _count_votes(labels.ravel(), bins.votes, counts)
    return counts


def _normalised(counts: np.ndarray) -> np.ndarray:
    histograms = counts.astype(np.float32)
    histograms /= counts.sum(axis=1, keepdims=True).astype(np.float32)
    return histograms


@helper
def _signed_bin(slope: np.float32) -> np.int32:
    """Bins 0 to 9 for a slope that rises along the axis, and 10 to 19 for one that falls."""
    steepness = np.int32(min(abs(slope), np.float32(TEXTURE_BINS - 1)))
    return np.int32(steepness + TEXTURE_BINS * (slope < 0))


@kernel
def _bin_derivatives(padded: np.ndarray, bins_per_level: np.float32, votes: np.ndarray) -> None:
    _, height, width = votes.shape
    for plane in range(len(votes)):
        channel, angle = plane // AXES, np.pi * (plane % AXES) / AXES
        # A Gaussian's derivative in any direction is a blend of those along x and y.
        along_x = np.float32(np.cos(angle) * bins_per_level / 2)
        along_y = np.float32(np.sin(angle) * bins_per_level / 2)
        for y in range(height):
            above, row, below = padded[channel, y], padded[channel, y + 1], padded[channel, y + 2]
            for x in range(width):
                slope = along_x * (row[x + 2] - row[x]) + along_y * (below[x + 1] - above[x + 1])
                votes[plane, y, x] = plane * 2 * TEXTURE_BINS + _signed_bin(slope)


@kernel
def _measure(labels: np.ndarray, sizes: np.ndarray, boxes: np.ndarray) -> None:
    height, width = labels.shape
    for y in range(height):
        start = 0
        for end in range(1, width + 1):
            label = labels[y, end - 1]
            if end == width or labels[y, end] != label:
                sizes[label] += end - start
                boxes[label, 0], boxes[label, 1] = min(boxes[label, 0], start), min(boxes[label, 1], y)
                boxes[label, 2], boxes[label, 3] = max(boxes[label, 2], end), y + 1
                start = end


@helper
def _pair_key(first: int, second: int) -> np.int64:
    return np.int64(min(first, second)) << 32 | np.int64(max(first, second))


@kernel
def _list_contacts(labels: np.ndarray, keys: np.ndarray) -> int:
    """Write a key for each straight stretch of border between two segments, and return their number."""
    height, width = labels.shape
    count = 0
    for y in range(height):
        row, above = labels[y], labels[max(y - 1, 0)]
        for x in range(width):
            before = max(x - 1, 0)
            label, left, up, corner = row[x], row[before], above[x], above[before]
            continued = label == up and left == corner and y > 0
            if label != left and not continued:
                keys[count] = _pair_key(label, left)
                count += 1
            continued = label == left and up == corner and x > 0
            if label != up and not continued:
                keys[count] = _pair_key(label, up)
                count += 1
    return count


@kernel
def _count_votes(labels: np.ndarray, votes: np.ndarray, counts: np.ndarray) -> None:
    for pixel in range(len(labels)):
        histogram = counts[labels[pixel]]
        for plane in range(len(votes)):
            histogram[votes[plane, pixel]] += 1


@kernel
def _add_zero_slopes(axes: np.ndarray) -> None:
    """In (A, 2, bins) counts, add each direction's pixels to the first bin of the opposite direction."""
    for axis in range(len(axes)):
        rising = falling = 0
        for steepness in range(TEXTURE_BINS):
            rising += axes[axis, 0, steepness]
            falling += axes[axis, 1, steepness]
        axes[axis, 0, 0] += falling
        axes[axis, 1, 0] += rising
