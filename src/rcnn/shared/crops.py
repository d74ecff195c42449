"""The part of a training image that one step learns from. A small map is taken whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rcnn.boxes import areas, centres, sizes
from rcnn.data.dataset import Sample
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Regions
from rcnn.shared.map_regions import DETAIL_CHANNELS, DETAIL_SIDE, fractions, map_sides, part_of, within
from rcnn.training.examples import object_labels

SIDE, LONGEST_SIDE = 34, 72  # in cells; a crop grows to hold the object that it is for
WHOLE_CELLS = 1400
ON_AN_OBJECT = 0.8  # the share of crops; the others fall anywhere
VISIBLE = 0.7  # an object of which a crop shows less is ignored


@dataclass(frozen=True)
class Objects:
    """One crop's ground truth, in fractions of the crop."""

    boxes: np.ndarray
    labels: np.ndarray  # 1 is the first class
    difficult: np.ndarray


@dataclass(frozen=True)
class Crop:
    stored: Packed
    objects: Objects
    proposals: np.ndarray  # in fractions of the crop


def crops_in(cells: int) -> int:
    """How many cover a map."""
    return 1 if cells <= WHOLE_CELLS else round(cells / SIDE**2)


def whole_image(regions: Regions, sample: Sample, classes: Sequence[str]) -> Crop:
    labels = np.array([classes.index(name) + 1 if name in classes else 0 for name in sample.labels], np.int64)
    objects = Objects(fractions(replace(regions, boxes=sample.boxes)), labels, sample.difficult)
    return Crop(regions.stored, objects, fractions(regions)[len(object_labels(sample)) :])


def draw_crop(image: Crop, random: np.random.Generator) -> Crop:
    sides, objects = map_sides(image.stored), image.objects
    if sides[:2].prod() <= WHOLE_CELLS:
        return image
    size, wanted = np.full(2, SIDE), objects.boxes[~objects.difficult] * sides
    # It may start beyond the edges, or they would rarely be seen.
    start = random.uniform(-SIDE / 4, sides[:2] - SIDE * 3 / 4)
    if len(wanted) and random.random() < ON_AN_OBJECT:
        box = wanted[random.integers(len(wanted))]
        size = np.clip(4 * np.ceil(sizes(box) * 1.2 / 4), SIDE, LONGEST_SIDE).astype(int)
        start = centres(box) - size / 2 + random.uniform(-0.5, 0.5, 2) * (size - sizes(box)).clip(0)
    size = np.minimum(size, sides[:2])
    start = start.round().clip(0, sides[:2] - size).astype(int)
    window = np.concatenate([start, start + size])

    def shown(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes clipped to the crop, and the share of each that is left."""
        uncut = within(boxes * sides, window)
        return uncut.clip(0, 1), areas(uncut.clip(0, 1)) / areas(uncut).clip(1e-12)

    (boxes, visible), (proposals, inside) = shown(objects.boxes), shown(image.proposals)
    kept, difficult = visible > 0.05, objects.difficult | (visible < VISIBLE)
    objects = Objects(boxes[kept], objects.labels[kept], difficult[kept])
    return Crop(part_of(image.stored, window), objects, proposals[inside >= VISIBLE])


def mirrored(crop: Crop, way: int, *, detail: bool) -> Crop:
    """The bits of `way` mirror left to right, top to bottom, and across the diagonal.

    Only the cells' places and the pixels change. The backbone's features still describe the upright image, so
    classes that are each other's mirror image stay apart.
    """
    values, boxes = crop.stored.values, np.concatenate([crop.objects.boxes, crop.proposals])
    pixels = np.arange(DETAIL_CHANNELS).reshape(2, 2, DETAIL_SIDE, DETAIL_SIDE, 3)
    if way & 1:
        values, pixels, boxes = (
            values[:, :, ::-1],
            pixels[:, ::-1, :, ::-1],
            boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0],
        )
    if way & 2:
        values, pixels, boxes = (
            values[:, ::-1],
            pixels[::-1, :, ::-1],
            boxes[:, [0, 3, 2, 1]] * [1, -1, 1, -1] + [0, 1, 0, 1],
        )
    if way & 4:
        values, pixels, boxes = (
            values.transpose(0, 2, 1),
            pixels.transpose(1, 0, 3, 2, 4),
            boxes[:, [1, 0, 3, 2]],
        )
    if detail:
        values = np.concatenate([values[:-DETAIL_CHANNELS], values[-DETAIL_CHANNELS:][pixels.ravel()]])
    objects, proposals = np.split(boxes.astype(np.float32), [len(crop.objects.boxes)])
    return Crop(Packed(values, crop.stored.scales), replace(crop.objects, boxes=objects), proposals)
