"""Cutting a map into overlapping parts."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np


@dataclass(frozen=True)
class Tile:
    """Two boxes, in cells. The cores of a map's tiles cover it once."""

    whole: np.ndarray
    core: np.ndarray

    @property
    def core_in_whole(self) -> np.ndarray:
        return self.core - np.tile(self.whole[:2], 2)


def cut(columns: int, rows: int, longest: int, margin: int) -> list[Tile]:
    """As few as have no side over `longest`, of about one size, each reaching `margin` beyond its core."""

    def spans(cells: int) -> list[tuple[int, int]]:
        count = 1 if cells <= longest else -(-cells // (longest - 2 * margin))
        return list(pairwise(np.linspace(0, cells, count + 1).round().astype(int)))

    cores = [np.array([x1, y1, x2, y2]) for (y1, y2), (x1, x2) in product(spans(rows), spans(columns))]
    return [Tile(widen(core, margin, columns, rows), core) for core in cores]


def widen(box: np.ndarray, margin: int, columns: int, rows: int) -> np.ndarray:
    """To whole cells, within the map."""
    wide = np.concatenate([np.floor(box[:2]) - margin, np.ceil(box[2:]) + margin])
    return wide.clip(0, [columns, rows, columns, rows]).astype(int)


def slices(box: np.ndarray) -> tuple[slice, slice]:
    """Of rows and of columns."""
    return slice(box[1], box[3]), slice(box[0], box[2])
