"""PASCAL VOC: one XML file an image, and split lists in `ImageSets/Main`."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from rcnn.data.entries import MAX_XML_BYTES, Entry, Object, Reading, flag, number, stated_size
from rcnn.data.files import is_image, suffix
from rcnn.data.layout import (
    Finder,
    as_posix,
    folder,
    is_split_list,
    listed_files,
    pair_with_images,
    split_name,
    stem,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROTATION = "attributes/attribute[name='rotation']/value"
_CLASS_LIST_ROW = re.compile(r"\S\s+(-1|0|1)$")


def read_voc(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "VOC")
    written_names = {}
    for name in (name for name in files if suffix(name) == ".xml"):
        annotation = reading.parse(name, _parse_xml, MAX_XML_BYTES)
        if annotation is not None and annotation.tag != "annotation":
            reading.note("XML files that are not VOC annotations, ignored", name)
            continue
        entry = Entry(name, name, "voc")
        reading.entries.append(entry)
        if annotation is not None:
            written_names[name] = as_posix(_text(annotation, "filename"))
            _read_annotation(reading, entry, annotation)
    if reading.entries:
        images = [name for name in files if is_image(name)]
        pair_with_images(reading, images, written_names)
        _read_split_lists(reading, files, images)
    return reading


def _parse_xml(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise ValueError("defines XML entities, which are refused") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"not valid XML in UTF-8 or its declared encoding: {error}") from None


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


def _read_split_lists(reading: Reading, files: list[str], images: list[str]) -> None:
    entries = {entry.image or entry.source: entry for entry in reading.entries}
    other_images = Finder(image for image in images if image not in entries)
    # An annotation whose image has another name is listed under its own.
    by_source = {entry.source: entry for entry in reading.entries}
    renamed = [
        entry.source for entry in reading.entries if stem(entry.image or entry.source) != stem(entry.source)
    ]
    finder = Finder([*entries, *renamed])
    for name in filter(_is_image_set, files):
        lines, split = [line for line in reading.lines(name) if line], split_name(stem(name))
        if not lines:
            reading.note("Empty split lists, ignored", name)
        if "_" in split and all(map(_CLASS_LIST_ROW.search, lines)):
            continue  # such as cat_train.txt, which marks the images that show a cat
        annotated = [line for line in lines if finder.closest(as_posix(line), name, split)]
        for file in listed_files(reading, finder, name, split, annotated):
            (entries.get(file) or by_source[file]).add_to(split)
        for image in listed_files(reading, other_images, name, split, sorted(set(lines) - set(annotated))):
            if image not in entries:
                entries[image] = Entry(image, image, "voc", image)
                reading.entries.append(entries[image])
                reading.note("Listed images without an annotation, taken as background", image)
            entries[image].add_to(split)


def _is_image_set(name: str) -> bool:
    in_image_sets = f"/{folder(name).lower()}".endswith(("/imagesets/main", "/imagesets"))
    return suffix(name) == ".txt" if in_image_sets else is_split_list(name) and "/" not in name
