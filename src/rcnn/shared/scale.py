"""How large images are made for the backbone, and how that is chosen from the training boxes."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from rcnn.boxes import areas
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.networks.catalogue import describe
from rcnn.params.schema import FeatureParams

USUAL_SIZE = 485  # enough for objects that fill a good part of their image
USUAL_ENLARGEMENT, MOST_ENLARGEMENT = 1.6, 4
# Three objects in four should span this many cells of the map: at least the first, and with time to spare the second.
FEWEST_CELLS, ENOUGH_CELLS = 1.6, 2.4
SPARE_CELLS = 800_000  # a training set may grow to this many, by a finer scale and then by more views
VIEW_ZOOMS = (1, 0.84, 1.12, 0.72)  # not mirrored, since a class may be another's mirror image
STEPS_AN_OCTAVE = 8  # rounding lets the stored maps outlast a few new labels
MOST_CELLS = 1_000_000  # in one image's map, which takes a kilobyte for each


class Scale(TypedDict):
    """The values that replace those of `FeatureParams`."""

    map_size: int
    map_scale: float | None
    map_views: int


def usual_size(params: FeatureParams) -> int:
    return _rounded(USUAL_SIZE * np.sqrt(params.map_budget), USUAL_SIZE)


def map_shape(width: int, height: int, params: FeatureParams, zoom: float = 1) -> tuple[int, int]:
    """The columns and rows of an image's map."""
    assert params.map_size != "auto"
    sides, stride = np.array([width, height]), describe(params.backbone).stride
    if params.map_scale:
        cells = np.round(sides * params.map_scale * zoom / stride)
    else:
        cells = np.round(sides * params.map_size * zoom / np.sqrt(sides.prod()) / stride)
    longest = None if params.map_tile or params.map_scale else 3 * params.map_size // stride
    columns, rows = np.clip(cells, 4, longest).astype(int).tolist()
    if columns * rows > MOST_CELLS:
        raise RcnnError(
            f"At this scale an image of {width}x{height} would have {columns * rows:,} cells, and the limit is "
            f"{MOST_CELLS:,}. Use a smaller scale, or cut the image up."
        )
    return columns, rows


def choose_scale(samples: Sequence[Sample], params: FeatureParams, most_views: int) -> Scale:
    scale = Scale(
        map_size=USUAL_SIZE if params.map_size == "auto" else params.map_size,
        map_scale=params.map_scale,
        map_views=1,
    )
    if params.map_size == "auto" and not params.map_scale:
        scale = _fit_to_objects(samples, params)
    chosen = params.model_copy(update=scale)
    cells = sum(map_cells(sample, chosen) for sample in samples)
    fitting = np.count_nonzero(cells * np.cumsum(np.square(VIEW_ZOOMS)) <= SPARE_CELLS * params.map_budget)
    return scale | {"map_views": int(np.clip(fitting, 1, most_views))}


def describe_scale(scale: Scale) -> str:
    size, factor = scale["map_size"], scale["map_scale"]
    return (
        f"images are resized {f'by a factor of {factor:g}' if factor else f'to about {size}x{size} pixels'}"
    )


def map_cells(sample: Sample, params: FeatureParams, view: int = 0) -> int:
    return int(np.prod(map_shape(sample.width, sample.height, params, VIEW_ZOOMS[view])))


def object_cells(samples: Sequence[Sample], params: FeatureParams) -> np.ndarray:
    """How many cells each object spans."""
    return np.concatenate(
        [_object_sides(each) * np.sqrt(map_cells(each, params)) / _side(each) for each in samples]
    )


def _fit_to_objects(samples: Sequence[Sample], params: FeatureParams) -> Scale:
    """Images get one size, like photos. Where objects keep their size in pixels instead, they get one factor."""
    stride, budget, size = describe(params.backbone).stride, params.map_budget, usual_size(params)
    sides = np.array([_side(sample) for sample in samples])
    objects = [_object_sides(sample) for sample in samples]
    one_factor = _keep_their_pixels(sides, objects)
    typical = float(np.median(sides))
    # Factors are worked out for a typical image, to whose size all the others may first be brought.
    to_typical = np.ones(len(sides)) if one_factor else typical / sides
    small = np.quantile(
        np.concatenate([each * factor for each, factor in zip(objects, to_typical, strict=True)]), 0.25
    )
    affordable = stride * np.sqrt(SPARE_CELLS * budget / np.square(sides * to_typical).sum())
    # Small objects give way to the budget more slowly, since they are lost altogether.
    cell = budget**0.25 * stride / small
    wanted = np.clip(affordable, FEWEST_CELLS * cell, ENOUGH_CELLS * cell)
    largest = stride * np.sqrt(MOST_CELLS / 2) / (sides * to_typical).max()
    usual = min(size / typical, USUAL_ENLARGEMENT * np.sqrt(budget))
    if wanted <= usual and not one_factor:
        return Scale(
            map_size=max(64, min(size, _rounded(usual * typical, USUAL_SIZE))),
            map_scale=None,
            map_views=1,
        )
    factor = float(min(max(wanted, usual), MOST_ENLARGEMENT, largest))
    if one_factor:
        return Scale(map_size=USUAL_SIZE, map_scale=_rounded(1000 * factor, 1000) / 1000, map_views=1)
    return Scale(map_size=max(64, _rounded(factor * typical, USUAL_SIZE)), map_scale=None, map_views=1)


def _keep_their_pixels(sides: np.ndarray, objects: Sequence[np.ndarray]) -> bool:
    """Whether objects are clearly more alike in pixels than as shares of their image, as in aerial views."""
    pixels = np.log([np.median(each) for each in objects if len(each)])
    shares = pixels - np.log([side for side, each in zip(sides, objects, strict=True) if len(each)])
    return bool(pixels.std() < 0.85 * shares.std() - 1e-6)


def _rounded(value: float, origin: int) -> int:
    return max(1, round(origin * 2 ** (round(STEPS_AN_OCTAVE * np.log2(value / origin)) / STEPS_AN_OCTAVE)))


def _side(sample: Sample) -> float:
    return float(np.sqrt(sample.width * sample.height))


def _object_sides(sample: Sample) -> np.ndarray:
    return np.sqrt(areas(sample.boxes[~sample.difficult])).clip(1)
