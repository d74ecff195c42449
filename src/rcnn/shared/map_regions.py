"""Regions that share one stored map."""

from dataclasses import replace
from typing import Self

import numpy as np

from rcnn.networks.packing import Packed
from rcnn.networks.regions import Regions
from rcnn.shared.tiles import slices

# With features.map_detail a map's last channels are pixels: for each quarter of a cell, a picture with this side.
DETAIL_SIDE = 4
DETAIL_CHANNELS = 4 * DETAIL_SIDE**2 * 3


class MapRegions(Regions):
    """`stored` has a row for each channel of the image's map, and serves any boxes."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[rows])


def fractions(regions: Regions) -> np.ndarray:
    """The boxes as fractions of the image's width and height."""
    return (regions.boxes / np.tile([regions.width, regions.height], 2)).astype(np.float32)


def map_sides(stored: Packed) -> np.ndarray:
    """(columns, rows, columns, rows), which turns a box in fractions into one in cells."""
    return np.tile(stored.values.shape[:0:-1], 2)


def part_of(stored: Packed, window: np.ndarray) -> Packed:
    """`window` is a box in whole cells."""
    values = stored.values[:, *slices(window)]
    return stored if values.shape == stored.values.shape else Packed(values, stored.scales)


def within(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Boxes in cells, as fractions of a window."""
    return ((boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)).astype(np.float32)
