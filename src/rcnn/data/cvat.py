"""CVAT for images: one XML file, with an <image> element for each image and its shapes inside."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from rcnn.data.entries import (
    MAX_WHOLE_SET_BYTES,
    Object,
    Reading,
    flag,
    join_parts,
    number,
    parse_xml,
    polygon_corners,
    stated_size,
)
from rcnn.data.files import beginning, is_image, suffix
from rcnn.data.layout import Finder, file_split, named_entry, release_namesakes, split_name
from rcnn.data.split_lists import read_split_lists

_ROOT = re.compile(rb"<annotations[\s>]")
_WITH_AREA = ("box", "polygon", "ellipse", "mask")


def read_cvat(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "CVAT")
    images = [name for name in files if is_image(name)]
    finder = Finder(images)
    for name in (name for name in files if suffix(name) == ".xml" and _ROOT.search(beginning(root / name))):
        document = reading.parse(name, parse_xml, MAX_WHOLE_SET_BYTES)
        if document is None:
            continue
        if document.find("track") is not None:
            reading.problems.append(f'{name}: in the format "CVAT for video"; export as "CVAT for images"')
        reading.declared_classes += [
            label.text or "" for label in document.iterfind("meta/*/labels/label/name")
        ]
        for image in document.iterfind("image"):
            split = split_name(image.get("subset", "")) or file_split(name)
            entry = named_entry(reading, finder, name, image.get("name", ""), split)
            entry.size = stated_size(image.get("width"), image.get("height"))
            entry.objects = join_parts(_shapes(reading, name, image))
            reading.entries.append(entry)
    release_namesakes(reading.entries)
    if reading.entries and not any(entry.splits for entry in reading.entries):
        read_split_lists(reading, files, images)
    return reading


def _shapes(reading: Reading, name: str, image: Element) -> Iterator[tuple[Object, object]]:
    for position, shape in enumerate(image, 1):
        where = f"shape {position} of {image.get('name')}"
        if shape.tag not in _WITH_AREA:
            reading.note("Tags, points, lines, skeletons and cuboids, left out", f"{name} {where}")
            continue
        try:
            difficult = flag(shape.findtext("attribute[@name='difficult']"), "difficult")
            rotation = number(shape.get("rotation", 0), "rotation")
            corners = _corners(shape, rotation)
        except ValueError as error:
            reading.problems.append(f"{name}, {where}: {error}")
        else:
            item = Object(shape.get("label", ""), corners, where, difficult)
            item.rotation = rotation if shape.tag == "box" else 0
            group = shape.get("group_id", "0")
            yield item, group if group != "0" and shape.tag in ("polygon", "mask") else None


def _corners(shape: Element, rotation: float) -> tuple[float, ...]:
    def values(*names: str) -> tuple[float, ...]:
        return tuple(number(shape.get(name), name) for name in names)

    match shape.tag:
        case "box":
            return values("xtl", "ytl", "xbr", "ybr")
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return left, top, left + width, top + height
        case "ellipse":
            x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
            cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
            across, down = (
                math.hypot(radius_x * cos, radius_y * sin),
                math.hypot(radius_x * sin, radius_y * cos),
            )
            return x - across, y - down, x + across, y + down
    points = [number(value, "a point's value") for value in re.split("[,;]", shape.get("points", ""))]
    if len(points) % 2:
        raise ValueError("points should be pairs, as in x,y;x,y")
    return polygon_corners(points)
