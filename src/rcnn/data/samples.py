"""From an annotation as written to a checked sample: the one place where boxes change convention."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rcnn.boxes import centres, clip, from_centres, sizes
from rcnn.data.dataset import Sample
from rcnn.data.entries import MAX_OBJECTS, Entry, Object, Reading
from rcnn.data.images import Header, read_header
from rcnn.errors import RcnnError

_UNPRINTABLE = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufeff]")
_ROUNDING = 2  # pixels by which a box may cross the border without being worth a note


@lru_cache(maxsize=4096)
def class_name(written: str) -> str:
    """Names that look the same are the same, however their accents and spaces are encoded."""
    return " ".join(_UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", written)).split())


def build_sample(reading: Reading, entry: Entry, sample_id: str, *, decode: bool) -> Sample | None:
    """The entry as a sample, or None where a problem has been recorded. Needs an image or a stated size."""
    if len(entry.objects) > MAX_OBJECTS:
        reading.problems.append(f"{entry.source}: over the limit of {MAX_OBJECTS:,} objects in one image")
        return None
    objects = _each_once(reading, entry, [item for item in entry.objects if _is_sound(reading, entry, item)])
    header = _header(reading, entry, decode)
    if header is None:
        return None
    size = header.width, header.height
    sideways = header.orientation >= 5 and entry.size == size[::-1] != size
    width, height = size[::-1] if sideways else size
    if entry.units != "fractions" and (item := next(filter(_is_fractions, objects), None)):
        reading.problems.append(
            f"{_describe(entry, item)} is in fractions of the image, but {reading.format} boxes are in pixels; "
            "multiply by the width and height"
        )
        return None

    boxes = np.array([_upright_bounds(item) for item in objects], np.float64).reshape(-1, 4)
    if entry.units == "fractions":
        boxes *= (width, height, width, height)
    elif entry.units == "voc":
        boxes[:, :2] -= 1
    if entry.size and entry.size != (width, height):
        reading.note("Annotations that state another size than their image has", entry.name)
        if _fits(boxes, entry.size) and not _fits(boxes, (width, height)):
            reading.problems.append(
                f"{entry.source}: its boxes were drawn on a {entry.size[0]:g}x{entry.size[1]:g} image, but "
                f"{entry.image} is {width}x{height}; use the original image, or scale the boxes"
            )
            return None
    clipped = clip(boxes, width, height)
    outside = (clipped[:, 2:] <= clipped[:, :2]).any(axis=1)
    for index in np.flatnonzero(np.abs(boxes - clipped).max(axis=1) > _ROUNDING):
        reading.note("Boxes that cross the border, clipped", f"{entry.source} {objects[index].where}")
    for index in np.flatnonzero(outside):
        reading.problems.append(f"{_describe(entry, objects[index])} lies outside the {width}x{height} image")
    if sideways:
        clipped = _turn_upright(clipped, header)
        reading.note("Annotations made before their image's EXIF rotation, turned to match", entry.name)
    return Sample(
        id=sample_id,
        path=reading.root / entry.image if entry.image else None,
        width=header.width,
        height=header.height,
        boxes=clipped.astype(np.float32),
        labels=np.array([class_name(item.name) for item in objects], str),
        difficult=np.array([item.difficult for item in objects], bool),
        crowd=np.array([item.crowd for item in objects], bool),
        image_id=entry.image_id,
        thumbnail=header.thumbnail,
    )


def _header(reading: Reading, entry: Entry, decode: bool) -> Header | None:
    if entry.image is None:
        assert entry.size is not None
        return Header(round(entry.size[0]), round(entry.size[1]), 1)
    try:
        return read_header(reading.root / entry.image, decode=decode)
    except RcnnError as error:
        reading.problems.append(str(error).replace(str(reading.root / entry.image), entry.image))
        return None


def _is_sound(reading: Reading, entry: Entry, item: Object) -> bool:
    left, top, right, bottom = item.corners
    if not all(map(math.isfinite, (*item.corners, item.rotation))):
        reading.problems.append(f"{_describe(entry, item)} has a value that is not a finite number")
    elif right < left or bottom < top:
        reading.problems.append(f"{_describe(entry, item)} is reversed: its width or height is negative")
    elif not class_name(item.name):
        reading.problems.append(f"{_describe(entry, item)} has no class name")
    elif min(right - left, bottom - top) < 1e-6:
        reading.note("Boxes without area, left out", f"{entry.source} {item.where}")
    else:
        return True
    return False


def _each_once(reading: Reading, entry: Entry, objects: list[Object]) -> list[Object]:
    """A detector can find a repeated box only once, so the repeat would count as missed."""
    distinct: dict[tuple[object, ...], Object] = {}
    for item in objects:
        key = class_name(item.name), item.rotation, *item.corners
        if key in distinct:
            reading.note(
                "Repeats of a box and class in one image, counted once", f"{entry.source} {item.where}"
            )
        if key not in distinct or distinct[key].difficult:
            distinct[key] = item
    return list(distinct.values())


def _is_fractions(item: Object) -> bool:
    # Up to 2, since a centre in fractions may stand where a corner should, with the size added to it.
    return max(item.corners) <= 2 and any(value % 1 for value in item.corners)


def _fits(boxes: np.ndarray, size: tuple[float, float]) -> bool:
    return bool((boxes[:, 2:] <= np.add(size, _ROUNDING)).all())


def _upright_bounds(item: Object) -> Sequence[float]:
    """The corners of the upright box around a turned one."""
    if not item.rotation:
        return item.corners
    box, angle = np.array(item.corners), math.radians(item.rotation)
    size = abs(math.cos(angle)) * sizes(box) + abs(math.sin(angle)) * sizes(box)[::-1]
    return tuple(from_centres(centres(box), size))


def _describe(entry: Entry, item: Object) -> str:
    left, top, right, bottom = item.corners
    box = f"the {item.name!r} box from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
    return f"{entry.source}, {item.where}: {box}"


def _turn_upright(boxes: np.ndarray, header: Header) -> np.ndarray:
    """Boxes on the stored pixels of a sideways image -> boxes on the upright image."""
    top, left, bottom, right = boxes.T  # swapping the axes is all that orientation 5 needs
    if header.orientation in (6, 7):
        left, right = header.width - right, header.width - left
    if header.orientation in (7, 8):
        top, bottom = header.height - bottom, header.height - top
    return np.stack([left, top, right, bottom], axis=1)
