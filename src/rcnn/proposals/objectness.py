"""A ranking that is not in the paper: likely objects first, and no more of one place than it deserves."""

import cv2
import numpy as np

from rcnn.boxes import areas, clip, sizes
from rcnn.compiled import kernel
from rcnn.proposals.colour import to_planes

# Log-linear weights of the cues, fitted by benchmarks/selective_search_fit.py.
CUE_WEIGHTS = {
    "log_area": 0.75,
    "elongation": -0.70,
    "image_borders": -0.35,
    "coverage": 1.38,
    "edges_inside": 1.96,
    "edges_around": -1.76,
}
# Below 1, novelty counts for more against the cues. That costs little on VOC and gains in crowded images.
CUE_EXPONENT = 0.85
# The ring around a box, as a share of its sides.
SURROUND = 0.2
# Each pick visits every box, so only this many are made one by one. The rest keep the order they then have.
PICKS = 2000


def cues(pixels: np.ndarray, boxes: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """(N, 6) in the order of `CUE_WEIGHTS`. `coverage` is the share of each box that its region fills."""
    height, width = pixels.shape[:2]
    sides = sizes(boxes)
    margin = np.maximum(np.round(SURROUND * sides), 1).astype(boxes.dtype)
    outer = clip(boxes + np.hstack([-margin, margin]), width, height)
    integral = cv2.integral(_edge_strength(pixels), sdepth=cv2.CV_64F)
    inside, area = _box_sums(integral, boxes), areas(boxes)
    # One more pixel of average strength gives the whole image, which has no ring, a neutral value.
    around = (_box_sums(integral, outer) - inside + 1) / (areas(outer) - area + 1)
    columns = {
        "log_area": np.log(area / (height * width)),
        "elongation": np.log(sides[:, 0] / sides[:, 1]) ** 2,
        "image_borders": (boxes == (0, 0, width, height)).sum(axis=1),
        "coverage": coverage,
        # Capped, or a speck on a blank page would outweigh every other cue.
        "edges_inside": np.minimum(inside / area, 3),
        "edges_around": np.minimum(around, 3),
    }
    return np.stack([columns[name] for name in CUE_WEIGHTS], axis=1)


def objectness(pixels: np.ndarray, boxes: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """(N,) positive scores, higher for boxes that look more like whole objects."""
    return np.exp(CUE_EXPONENT * (cues(pixels, boxes, coverage) * list(CUE_WEIGHTS.values())).sum(axis=1))


def spread(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Order distinct boxes: next is the highest `score * (1 - its largest IoU with an earlier box)`."""
    by_score = np.argsort(-scores, kind="stable")  # so that the search for each winner ends early
    priority = scores[by_score].astype(np.float32)
    picks = np.empty(min(PICKS, len(boxes)), np.intp)
    x1, y1, x2, y2 = np.ascontiguousarray(boxes[by_score].T, np.float32)
    _pick(x1, y1, x2, y2, priority.copy(), priority, picks)
    rest = np.argsort(-priority, kind="stable")[: len(boxes) - len(picks)]
    return by_score[np.concatenate([picks, rest])]


def _edge_strength(pixels: np.ndarray) -> np.ndarray:
    """(H, W) with mean 1. The square root keeps a few hard edges from drowning the soft ones."""
    total = np.zeros(pixels.shape[:2], np.int16)
    for plane in to_planes(pixels, "lab"):
        for slope in cv2.spatialGradient(plane):
            total += np.abs(slope)
    strength = np.sqrt(total, dtype=np.float32)
    return strength / max(strength.mean(), 1e-3)


def _box_sums(integral: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = boxes.T
    return integral[y2, x2] - integral[y1, x2] - integral[y2, x1] + integral[y1, x1]


@kernel
def _pick(
    x1: np.ndarray,
    y1: np.ndarray,
    x2: np.ndarray,
    y2: np.ndarray,
    scores: np.ndarray,
    priority: np.ndarray,
    picks: np.ndarray,
) -> None:
    """Fill `picks`. Leaves the priority of a picked box negative."""
    zero = np.float32(0)
    best = 0
    for step in range(len(picks)):
        picks[step], priority[best] = best, -1
        left, top, right, bottom = x1[best], y1[best], x2[best], y2[best]
        highest = np.int32(0)
        for box in range(len(scores)):
            width = max(min(x2[box], right) - max(x1[box], left), zero)
            height = max(min(y2[box], bottom) - max(y1[box], top), zero)
            both = (x2[box] - x1[box]) * (y2[box] - y1[box]) + (right - left) * (bottom - top)
            novelty = max(np.float32(1) - width * height / (both - width * height), zero)
            priority[box] = lowered = min(priority[box], scores[box] * novelty)
            # Positive floats order as their bits do, and only an integer maximum vectorises.
            highest = max(highest, np.float32(lowered).view(np.int32))
        best = 0
        while best < len(scores) - 1 and np.float32(priority[best]).view(np.int32) != highest:
            best += 1
