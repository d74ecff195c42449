"""PASCAL VOC: one XML file an image, and split lists in `ImageSets/Main`."""

from pathlib import Path
from xml.etree.ElementTree import Element

from rcnn.data.entries import MAX_XML_BYTES, Entry, Object, Reading, flag, number, parse_xml, stated_size
from rcnn.data.files import is_image, suffix
from rcnn.data.layout import as_posix, pair_with_images
from rcnn.data.split_lists import read_split_lists

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROTATION = "attributes/attribute[name='rotation']/value"


def read_voc(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "VOC")
    written_names = {}
    unsigned = []
    for name in (name for name in files if suffix(name) == ".xml"):
        annotation = reading.parse(name, parse_xml, MAX_XML_BYTES)
        if annotation is not None and annotation.tag != "annotation":
            reading.note("XML files that are not VOC annotations, ignored", name)
            continue
        entry = Entry(name, name, "voc")
        reading.entries.append(entry)
        if annotation is not None:
            written_names[name] = as_posix(_text(annotation, "filename"))
            _read_annotation(reading, entry, annotation)
            if writer := _writer(annotation):
                _count_as(writer, entry)
            else:
                unsigned.append(entry)
    _count_from_zero_if_any_does(reading, unsigned)
    if reading.entries:
        images = [name for name in files if is_image(name)]
        pair_with_images(reading, images, written_names)
        read_split_lists(reading, files, images)
    return reading


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _read_annotation(reading: Reading, entry: Entry, annotation: Element) -> None:
    entry.size = stated_size(_text(annotation, "size/width"), _text(annotation, "size/height"))
    # Direct children only: a <part> has a name and a box of its own, and an <attribute> a name.
    for position, element in enumerate(annotation.findall("object"), 1):
        where = f"object {position}"
        try:
            corners = tuple(number(_text(element, f"bndbox/{tag}"), f"<bndbox><{tag}>") for tag in _CORNERS)
            difficult = flag(_text(element, "difficult"), "<difficult>")
            rotation = number(_text(element, _ROTATION) or 0, "the rotation")
        except ValueError as error:
            reading.problems.append(f"{entry.source}, {where}: {error}")
        else:
            entry.objects.append(Object(_text(element, "name"), corners, where, difficult, rotation=rotation))


def _writer(annotation: Element) -> str | None:
    """The tool that wrote a file, known by the fixed words that each puts in it."""
    database = _text(annotation, "source/database")
    if _text(annotation, "owner/name") == "Label Studio":
        return "Label Studio"
    if database == _text(annotation, "source/annotation") == "Unknown":
        return "CVAT"
    if database == "Unknown" and annotation.find("path") is not None:
        return "LabelImg"
    if database.startswith("roboflow"):
        return "Roboflow"
    return "PASCAL" if database.startswith("The VOC20") else None


def _count_as(writer: str, entry: Entry) -> None:
    if writer != "PASCAL":
        entry.units = "pixels"
    if writer == "Roboflow":  # it adds 1 to both ends, so a box at the border ends at the width plus 1
        for item in entry.objects:
            item.corners = tuple(value - 1 for value in item.corners)
    if writer == "LabelImg":  # it writes 1 for a box that starts at the border
        for item in filter(_has_area, entry.objects):
            left, top, right, bottom = item.corners
            item.corners = (0 if left == 1 else left, 0 if top == 1 else top, right, bottom)


def _count_from_zero_if_any_does(reading: Reading, entries: list[Entry]) -> None:
    """Files that name no tool are taken to share one, and a count from 1 has no 0."""
    for entry in entries:
        if any(0 in item.corners[:2] and _has_area(item) for item in entry.objects):
            reading.note(
                "Coordinates are counted from 0, as shown by a box that starts at 0 in", entry.source
            )
            for other in entries:
                other.units = "pixels"
            return


def _has_area(item: Object) -> bool:
    left, top, right, bottom = item.corners
    return left < right and top < bottom
