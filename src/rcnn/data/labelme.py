"""LabelMe: one JSON file an image, with a list of shapes that are each a list of points."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rcnn.data.entries import (
    MAX_WHOLE_SET_BYTES,
    Entry,
    Object,
    Reading,
    flag,
    join_parts,
    number,
    parse_json,
    polygon_corners,
    stated_size,
)
from rcnn.data.files import is_image, suffix
from rcnn.data.layout import as_posix, pair_with_images
from rcnn.data.split_lists import read_split_lists

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "LabelMe")
    written_names = {}
    for name in (name for name in files if suffix(name) == ".json"):
        document = reading.parse(name, parse_json, MAX_WHOLE_SET_BYTES)
        if isinstance(document, dict) and isinstance(document.get("shapes"), list):
            size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
            objects = join_parts(_shapes(reading, name, document["shapes"]))
            reading.entries.append(Entry(name, name, "pixels", size=size, objects=objects))
            written_names[name] = as_posix(str(document.get("imagePath") or ""))
    if reading.entries:
        images = [name for name in files if is_image(name)]
        pair_with_images(reading, images, written_names)
        read_split_lists(reading, files, images)
    return reading


def _shapes(reading: Reading, name: str, shapes: list[Any]) -> Iterator[tuple[Object, object]]:
    for position, shape in enumerate(shapes):
        where = f"shapes[{position}]"
        try:
            if not isinstance(shape, dict):
                raise ValueError("should be an object with a label and points")
            kind = shape.get("shape_type") or "polygon"  # early versions had no other kind
            if kind in _WITHOUT_AREA:
                reading.note("Points and lines, left out", f"{name} {where}")
                continue
            label = "" if shape.get("label") is None else str(shape["label"])
            item = Object(
                label, _corners(kind, shape.get("points")), where, flag(shape.get("difficult"), "difficult")
            )
        except ValueError as error:
            reading.problems.append(f"{name}, {where}: {error}")
        else:
            yield item, shape.get("group_id") if kind in ("polygon", "mask") else None


def _corners(kind: str, points: object) -> tuple[float, ...]:
    if (
        not isinstance(points, list)
        or not points
        or any(not isinstance(p, list) or len(p) != 2 for p in points)
    ):
        raise ValueError(f"points should be a list of [x, y], not {str(points)[:60]}")
    values = [number(value, "a point's value") for point in points for value in point]
    if kind == "circle":  # its centre, and a point on its edge
        (x, y), radius = values[:2], math.dist(values[:2], values[-2:])
        return x - radius, y - radius, x + radius, y + radius
    # A rectangle starts at whichever corner was clicked first.
    left, top, right, bottom = polygon_corners(values)
    last_pixel = 1 if kind == "mask" else 0  # a mask's points are its first and last pixels
    return left, top, right + last_pixel, bottom + last_pixel
