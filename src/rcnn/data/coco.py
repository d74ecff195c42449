"""COCO: one JSON file a split, with images, categories and annotations that refer to each other by id."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rcnn.data.entries import (
    MAX_COCO_BYTES,
    Entry,
    Object,
    Reading,
    flag,
    number,
    parse_json,
    polygon_corners,
    stated_size,
)
from rcnn.data.files import is_image, suffix
from rcnn.data.images import read_header
from rcnn.data.layout import Finder, file_split, named_entry, release_namesakes, stem
from rcnn.errors import RcnnError

_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_", "labels_")
_SECTIONS = ("images", "annotations", "categories")

Id = int | str


def read_coco(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "COCO")
    names = [name for name in files if suffix(name) == ".json"]
    if any(stem(name).startswith("instances_") for name in names):
        names = [name for name in names if not stem(name).startswith(_OTHER_TASKS)]
    finder = Finder(filter(is_image, files))
    # The first file's ids hold, and that should not be a file about a single image.
    for name in sorted(names, key=lambda name: bool(finder.closest(name, name))):
        document = reading.parse(name, partial(parse_json, object_hook=_slimmed), MAX_COCO_BYTES)
        if not isinstance(document, dict) or "images" not in document:
            continue
        if missing := [key for key in _SECTIONS if not isinstance(document.get(key), list)]:
            reading.problems.append(f'{name}: has no "{missing[0]}" list')
            continue
        if _are_predictions(document["annotations"]):
            reading.problems.append(
                f"{name}: every annotation has a score, so this file holds predictions. "
                "Move it out of the dataset, or remove the scores to use it as labels"
            )
            continue
        entries = _read_images(reading, name, document, finder)
        _read_annotations(reading, name, document, entries)
        reading.entries += entries.values()
    release_namesakes(reading.entries)
    return reading


def _split(name: str) -> str | None:
    """The split that a file describes. CVAT's `instances_<subset>.json` may give it any name."""
    subset = stem(name).removeprefix("instances_") if stem(name).startswith("instances_") else None
    return file_split(name) or subset


def _slimmed(record: dict[str, Any]) -> dict[str, Any]:
    """An annotation without what its box makes needless, which is most of a large file's memory."""
    if record.get("bbox") and "category_id" in record:
        kept = {key: value for key, value in record.items() if key not in ("id", "area")}
        return kept | {"segmentation": bool(record.get("segmentation"))}
    return record


def _are_predictions(records: list[Any]) -> bool:
    """Labels that a person has checked have no score, or a whole number that stands for none."""
    if not all(isinstance(record, dict) and "score" in record for record in records):
        return False
    return any(isinstance(score := record["score"], float) and not score.is_integer() for record in records)


def _is_from_label_studio(document: dict[str, Any]) -> bool:
    info = document.get("info")
    return isinstance(info, dict) and info.get("contributor") == "Label Studio"


def _is_from_cvat(record: dict[str, Any]) -> bool:
    return isinstance(attributes := record.get("attributes"), dict) and "occluded" in attributes


def _is_sideways(reading: Reading, entry: Entry) -> bool:
    try:
        return entry.image is not None and read_header(reading.root / entry.image).orientation >= 5
    except RcnnError:  # reported when the sample is built
        return False


def _id(value: object) -> Id:
    """7, 7.0 and "7" are the same id."""
    text = str(value).strip()
    digits = text.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 100 else text


def _records(
    reading: Reading, name: str, document: dict[str, Any], section: str, label: str
) -> Iterator[tuple[Id, str, dict[str, Any]]]:
    """The id, the `label` field and the whole record of each image or category."""
    seen = set()
    for position, record in enumerate(document[section]):
        if not isinstance(record, dict) or record.get("id") is None or record.get(label) in (None, ""):
            reading.problems.append(f'{name}, {section}[{position}]: needs an "id" and a "{label}"')
        elif (key := _id(record["id"])) in seen:
            reading.problems.append(f"{name}, {section}[{position}]: the id {key} is used twice")
        else:
            seen.add(key)
            yield key, str(record[label]).strip(), record


def _read_images(reading: Reading, name: str, document: dict[str, Any], finder: Finder) -> dict[Id, Entry]:
    entries, split = {}, _split(name)
    # Label Studio states the size of the stored pixels, yet its boxes are drawn on the upright image.
    size_misleads = _is_from_label_studio(document)
    for key, file_name, record in _records(reading, name, document, "images", "file_name"):
        entry = entries[key] = named_entry(reading, finder, name, file_name, split)
        entry.image_id = key
        if not (entry.image and size_misleads):
            entry.size = stated_size(record.get("width"), record.get("height"))
    return entries


def _read_annotations(
    reading: Reading, name: str, document: dict[str, Any], entries: dict[Id, Entry]
) -> None:
    earlier_problems = len(reading.problems)
    categories = {key: label for key, label, _ in _records(reading, name, document, "categories", "name")}
    if len(reading.problems) > earlier_problems:
        return  # each object of a broken category would repeat the problem
    used: dict[Id, None] = {}
    records = document["annotations"]
    for position, record in enumerate(records):
        records[position] = None  # its memory serves for the objects that follow
        where = f"annotations[{position}]"
        try:
            item = _object(record, categories, where)
        except ValueError as error:
            reading.problems.append(f"{name}, {where}: {error}")
            continue
        if "keypoints" in record and _is_from_label_studio(document):
            continue  # not an object: the points of all the image's objects, with a box around them
        used[_id(record.get("category_id"))] = None
        if item.crowd and _is_from_cvat(record):
            item.crowd = item.difficult = False
            reading.note("Masks and ellipses that CVAT marks as crowds, read as objects", f"{name} {where}")
        if entry := entries.get(_id(record.get("image_id"))):
            entry.objects.append(item)
            if (
                record.get("segmentation")
                and _is_from_label_studio(document)
                and _is_sideways(reading, entry)
            ):
                reading.problems.append(
                    f"{name}: Label Studio's COCO export distorts the polygons of {entry.image}, "
                    "which has an EXIF rotation; export as YOLO"
                )
        else:
            reading.note("Objects whose image_id is not among the images, left out", f"{name} {where}")
    # Roboflow's unused parent category may share its name with a real one, whose id then wins.
    ids = {categories[key]: key for key in [*categories, *used] if isinstance(key, int)}
    if any(reading.category_ids.get(label, key) != key for label, key in ids.items()):
        reading.note(
            "Files that number their categories differently; COCO results follow the first file", name
        )
    reading.category_ids |= {label: key for label, key in ids.items() if label not in reading.category_ids}
    reading.declared_classes += categories.values()


def _object(record: object, categories: dict[Id, str], where: str) -> Object:
    if not isinstance(record, dict):
        raise ValueError("should be an object with image_id, category_id and bbox")
    if (category := _id(record.get("category_id"))) not in categories:
        raise ValueError(f"its category_id, {category}, is not among the categories")
    corners, crowd = _corners(record), flag(record.get("iscrowd"), "iscrowd")
    difficult = crowd or flag(record.get("ignore"), "ignore")
    attributes = record.get("attributes")
    # A crowd's box bounds its mask, which is turned already.
    rotation = attributes.get("rotation", 0) if isinstance(attributes, dict) and not crowd else 0
    return Object(categories[category], corners, where, difficult, crowd, number(rotation, "rotation"))


def _corners(record: dict[str, Any]) -> tuple[float, ...]:
    box, outlines = record.get("bbox"), record.get("segmentation")
    if not box and isinstance(outlines, list) and outlines and all(isinstance(o, list) for o in outlines):
        values = [number(value, "a segmentation value") for outline in outlines for value in outline]
        if len(values) >= 6:
            return polygon_corners(values)
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError(f"bbox should be [x, y, width, height], not {str(box)[:60]}")
    x, y, width, height = (number(value, "a bbox value") for value in box)
    return x, y, x + width, y + height
