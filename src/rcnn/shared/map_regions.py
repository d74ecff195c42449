"""Regions that share one stored map."""

from dataclasses import replace
from typing import Self

import numpy as np

from rcnn.networks.regions import Regions


class MapRegions(Regions):
    """`stored` has a row for each channel of the image's map, and serves any boxes."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[rows])


def fractions(regions: Regions) -> np.ndarray:
    """The boxes as fractions of the image's width and height."""
    return (regions.boxes / np.tile([regions.width, regions.height], 2)).astype(np.float32)
