"""Selective search (Uijlings, van de Sande, Gevers and Smeulders, IJCV 2013)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from rcnn.data.images import ImageSource, load_image
from rcnn.params.block import validate
from rcnn.params.proposals import ProposalParams
from rcnn.proposals.colour import smooth, to_planes
from rcnn.proposals.descriptors import colour_bins, describe, texture_bins
from rcnn.proposals.grouping import Hierarchy, group
from rcnn.proposals.ranking import by_objectness, by_position
from rcnn.proposals.segmentation import pixel_graph, segment

SEGMENTATION_SIGMA = 0.8


def selective_search(image: ImageSource, mode: str = "fast", **settings: Any) -> np.ndarray:
    """Boxes that may hold an object: (N, 4) int32 `(x1, y1, x2, y2)` with exclusive ends, best first.

    `image` is an RGB array, a Pillow image or a path. `mode` is `single`, `fast`, `quality` or `turbo`.
    `settings` are keys of the `proposals` block, such as `a2=0`, `k=[50, 150]` or `seed=1`.
    All boxes are returned unless `max_boxes` is given.
    """
    params = validate(ProposalParams, {"mode": mode, **settings})
    boxes = search(load_image(image), params)
    return boxes[: params.max_boxes] if "max_boxes" in settings else boxes


def hierarchy(image: ImageSource, mode: str = "single", **settings: Any) -> Hierarchy:
    """The segments and merges of the first colour space, `k` and mix, in the pixels of `image`.

    Takes the arguments of `selective_search`.
    """
    params = validate(ProposalParams, {"mode": mode, **settings})
    pixels = load_image(image)
    small, columns, rows = shrink(pixels, params.resolved().size)
    tree = next(hierarchies(small, params))
    labels = tree.labels.astype(np.int32).repeat(np.diff(rows), axis=0).repeat(np.diff(columns), axis=1)
    return replace(tree, labels=labels, boxes=map_back(tree.boxes, columns, rows))


def search(pixels: np.ndarray, params: ProposalParams) -> np.ndarray:
    """(H, W, 3) uint8 RGB -> all (N, 4) int32 boxes, best first. They depend on the arguments alone."""
    mode = params.resolved()
    small, columns, rows = shrink(pixels, mode.size)
    trees = list(hierarchies(small, params))
    if mode.ranking == "position":
        boxes = by_position(trees, mode.min_box, params.seed)
    else:
        boxes = by_objectness(trees, mode.min_box, small)
    return map_back(boxes, columns, rows)


def hierarchies(pixels: np.ndarray, params: ProposalParams) -> Iterator[Hierarchy]:
    """One for each colour space, `k` and mix. Each level of the loop does the work that those below share."""
    mode, mixes = params.resolved(), params.weights()
    for colour_space in mode.colour_spaces:
        planes = to_planes(pixels, colour_space)
        graph = pixel_graph(smooth(planes, SEGMENTATION_SIGMA))
        colour = colour_bins(planes) if any(weights[0] for weights in mixes) else None
        texture = texture_bins(planes) if any(weights[1] for weights in mixes) else None
        for k in mode.k:
            segments = describe(segment(graph, k, min_size=k), colour, texture)
            for weights in mixes:
                yield group(segments, weights)


def shrink(pixels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The image with no side above `size`, and where its column and row borders lie in the original."""
    height, width = pixels.shape[:2]
    scale = min(size / max(height, width), 1)
    new_width, new_height = max(round(width * scale), 1), max(round(height * scale), 1)
    if scale < 1:
        pixels = cv2.resize(pixels, (new_width, new_height), interpolation=cv2.INTER_AREA)
    columns = np.linspace(0, width, new_width + 1).round().astype(np.int32)
    rows = np.linspace(0, height, new_height + 1).round().astype(np.int32)
    return pixels, columns, rows


def map_back(boxes: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    mapped = np.empty_like(boxes)
    mapped[:, 0::2], mapped[:, 1::2] = columns[boxes[:, 0::2]], rows[boxes[:, 1::2]]
    return mapped
