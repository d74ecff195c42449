"""YOLO: one text file an image, with a class number and a box or polygon on each row, as fractions."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rcnn.data.entries import (
    MAX_OBJECTS,
    MAX_TEXT_BYTES,
    MAX_YAML_BYTES,
    Entry,
    Object,
    Reading,
    number,
    parse_json,
    polygon_corners,
)
from rcnn.data.files import IMAGE_FOLDERS, is_image, suffix
from rcnn.data.layout import (
    LABEL_FOLDERS,
    Finder,
    as_posix,
    folder,
    in_folder,
    is_split_list,
    listed_files,
    pair_with_images,
    split_in,
    split_name,
    stem,
)

_MAX_FRACTION = 2  # a box may stick out of the image, but beyond this the numbers are pixels
CLASS_FILES = ("classes", "predefined_classes", "labels", "labelmap", "names")


def read_yolo(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "YOLO")
    images = [name for name in files if is_image(name)]
    reading.entries = [Entry(name, name, "fractions") for name in _label_files(files, images)]
    if not reading.entries:
        return reading
    pair_with_images(reading, images, {})
    configs = _read_configs(reading, files)
    config_file, config = next(iter(configs.items()), ("", {}))
    classes = _classes(reading, files, configs)
    reading.declared_classes = list(classes.values())
    for entry in reading.entries:
        if entry.image:
            _read_rows(reading, entry, classes, _keypoint_values(config))
    numbered = classes or {int(item.name): item.name for entry in reading.entries for item in entry.objects}
    for index, name in sorted(numbered.items()):
        reading.category_ids.setdefault(name, index + 1)
    _add_images(reading, images, _split_members(reading, files, images, config_file, config))
    return reading


def _is_class_file(name: str) -> bool:
    return suffix(name) in (".names", ".labels") or (
        suffix(name) == ".txt" and stem(name).lower() in CLASS_FILES
    )


def _label_files(files: list[str], images: list[str]) -> list[str]:
    """Text files that are named like an image, and those that look as if they had lost theirs."""
    texts = [name for name in files if suffix(name) == ".txt" and not _is_class_file(name)]
    finder = Finder(images)
    matched = {name for name in texts if finder.closest(name, name)}
    if not matched and not any(in_folder(name, LABEL_FOLDERS) for name in texts):
        return []
    labels_at_top = any("/" not in name for name in matched)

    def lacks_its_image(name: str) -> bool:
        is_other = is_split_list(name) or stem(name).lower().startswith(("readme", "license"))
        return not is_other and (labels_at_top or "/" in name)

    return [name for name in texts if name in matched or lacks_its_image(name)]


def _parse_yaml(content: bytes) -> Any:
    try:
        # The base loader keeps every value as text, so classes called `no` or `007` stay as typed.
        return YAML(typ="base").load(content)
    except YAMLError as error:
        raise ValueError(f"not valid YAML in UTF-8: {' '.join(str(error).split())}") from None


def _read_configs(reading: Reading, files: list[str]) -> dict[str, dict[str, Any]]:
    """The YAML files that name classes, the main one first."""
    names = [name for name in files if suffix(name) in (".yaml", ".yml")]
    names.sort(key=lambda name: (name.count("/"), not stem(name).startswith("data.")))
    parsed = {name: reading.parse(name, _parse_yaml, MAX_YAML_BYTES) for name in names}
    return {name: config for name, config in parsed.items() if isinstance(config, dict) and "names" in config}


def _classes(reading: Reading, files: list[str], configs: dict[str, dict[str, Any]]) -> dict[int, str]:
    """Class names by number, from data.yaml or else from a list."""
    lists = {name: _configured_classes(reading, name, config) for name, config in configs.items()}
    if not lists:
        names = [name for name in files if _is_class_file(name)]
        names = [name for name in names if stem(name).lower() == "classes"] or names
        lists = {name: _listed_classes(reading, name, files) for name in names}
    # LabelImg writes one list a folder, and each grows as classes are added.
    longest = max(lists, key=lambda name: len(lists[name]), default="")
    for name, classes in lists.items():
        if not classes.items() <= lists[longest].items():
            reading.problems.append(f"{name}: lists other classes than {longest}; keep the right one")
    if not lists.get(longest):
        reading.note(
            "No names in a data.yaml or classes.txt, so numbers name the classes in", reading.root.name
        )
    return lists.get(longest, {})


def _configured_classes(reading: Reading, config_file: str, config: dict[str, Any]) -> dict[int, str]:
    names = config["names"]
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if isinstance(names, dict) and all(str(key).isdecimal() and isinstance(names[key], str) for key in names):
        return {int(key): name for key, name in names.items()}
    reading.problems.append(
        f"{config_file}: names should be a list of classes, or a map from numbers to them"
    )
    return {}


def _listed_classes(reading: Reading, name: str, files: list[str]) -> dict[int, str]:
    lines = reading.lines(name)
    classes = list(filter(None, lines))
    if classes != lines[: len(classes)]:  # some tools count a blank line as a class, and some do not
        reading.problems.append(
            f"{name}, line {lines.index('') + 1}: blank, so the numbering is unclear; remove it"
        )
    notes = f"{folder(name)}/notes.json".lstrip("/")
    numbers = _label_studio_numbers(reading, notes) if notes in files else []
    return dict(zip(numbers, classes, strict=True) if len(numbers) == len(classes) else enumerate(classes))


def _label_studio_numbers(reading: Reading, notes: str) -> list[int]:
    """The class number of each line of classes.txt. A label's `category` attribute sets it to any value."""
    try:
        document: Any = reading.parse(notes, parse_json, MAX_TEXT_BYTES)
        numbers = [int(category["id"]) for category in document["categories"]]
    except KeyError, TypeError, ValueError, OverflowError:  # some other file of that name
        return []
    if len(set(numbers)) < len(numbers):
        reading.problems.append(f"{notes}: two classes have one id; give each label its own category")
    return numbers


def _read_rows(reading: Reading, entry: Entry, classes: dict[int, str], keypoint_values: int | None) -> None:
    for line_number, line in enumerate(reading.lines(entry.source), 1):
        if len(entry.objects) > MAX_OBJECTS:  # enough for the refusal that follows
            break
        if not (fields := line.partition("#")[0].split()):
            continue
        try:
            values = _numbers(fields)
            has_keypoints = keypoint_values is not None or _are_keypoints(values[5:])
            if _ends_in_score(fields, keypoint_values, has_keypoints=has_keypoints):
                reading.problems.append(
                    f"{entry.source}, line {line_number}: ends in a score, {fields[-1]}, so this file holds "
                    "predictions. Move it out of the dataset, or remove the scores to use it as labels"
                )
                return
            corners = _corners(values[1:5] if has_keypoints else values[1:])
            entry.objects.append(Object(_class_name(values[0], classes), corners, f"line {line_number}"))
        except ValueError as error:
            reading.problems.append(f"{entry.source}, line {line_number}: {error}")


def _numbers(fields: list[str]) -> list[float]:
    if any(field.isalpha() and field.lower() not in ("nan", "inf") for field in fields):
        raise ValueError(
            "has words, as KITTI and DOTA labels do, not only numbers; export it as YOLO, COCO or VOC"
        )
    return [number(field, "each value") for field in fields]


def _keypoint_values(config: dict[str, Any]) -> int | None:
    """How many values follow each box: None without `kpt_shape`, and 0 if that does not say."""
    match config.get("kpt_shape"):
        case None:
            return None
        case [str(points), str(each)] if points.isdecimal() and each.isdecimal():
            return int(points) * int(each)
    return 0


def _ends_in_score(fields: list[str], keypoint_values: int | None, *, has_keypoints: bool) -> bool:
    """Whether one value is left over after the shape. A whole number there is CVAT's number of a track."""
    if has_keypoints:
        left_over = keypoint_values is not None and len(fields) == 6 + keypoint_values
    else:
        left_over = len(fields) >= 6 and len(fields) % 2 == 0
    return left_over and not fields[-1].isdecimal()


def _are_keypoints(values: list[float]) -> bool:
    """Label Studio declares none. They come as x, y and 2 if visible, or as three zeros if absent."""
    flags = set(values[2::3])
    return len(values) % 3 == 0 and flags <= {0, 1, 2} and (2 in flags or not any(values))


def _class_name(index: float, classes: dict[int, str]) -> str:
    if not index.is_integer() or index < 0:
        raise ValueError(f"the class should be a whole number from 0, not {index:g}")
    if classes and index not in classes:
        raise ValueError(f"class {index:g} has no name; the names go from {min(classes)} to {max(classes)}")
    return classes.get(int(index), str(int(index)))


def _corners(values: list[float]) -> tuple[float, ...]:
    if len(values) == 5:  # then a track's number follows the box
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"should hold a class and then x y width height or a polygon, not {len(values) + 1} values"
        )
    for value in values:
        if not math.isfinite(value) or abs(value) > _MAX_FRACTION:
            raise ValueError(f"coordinates should be fractions of the image from 0 to 1, not {value:g}")
    if len(values) > 4:
        return polygon_corners(values)
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _split_members(
    reading: Reading, files: list[str], images: list[str], config_file: str, config: dict[str, Any]
) -> dict[str, list[str]]:
    """The images of each split, from data.yaml or else from Darknet's train.txt and valid.txt."""
    sources = list(_configured_sources(reading, files, config_file, config)) or _darknet_lists(reading, files)
    finder = Finder(images)
    members: dict[str, list[str]] = {}
    for split, source in sources:
        members.setdefault(split, []).extend(
            listed_files(reading, finder, source, split, reading.lines(source))
            if suffix(source) == ".txt"
            else [image for image in images if image.startswith(source)]
        )
    return members


def _configured_sources(
    reading: Reading, files: list[str], config_file: str, config: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    """Each split with one of its lists or folders. CVAT's subsets have any name, as in `night: night.txt`."""
    base = config["path"] if isinstance(config.get("path"), str) else ""
    for key, value in config.items():
        if (split := split_name(str(key))) not in ("train", "val", "test") and value != f"{key}.txt":
            continue
        for written in value if isinstance(value, list) else [value]:
            if not isinstance(written, str) or written in ("", "null", "~"):
                continue
            places = (_locate(as_posix(path), config_file, files) for path in (f"{base}/{written}", written))
            if found := next(filter(None, places), None):
                yield split, found
            else:
                reading.note(f"Paths in {config_file} that match nothing, ignored", written)


def _darknet_lists(reading: Reading, files: list[str]) -> list[tuple[str, str]]:
    """Each split with its list. CVAT writes `night.txt` beside `obj_night_data` for a subset of any name."""
    labels = {entry.source for entry in reading.entries}
    tops = {name.partition("/")[0] for name in files if "/" in name}
    return [
        (split_name(stem(name)), name)
        for name in files
        if name not in labels and (is_split_list(name) or f"obj_{name.removesuffix('.txt')}_data" in tops)
    ]


def _locate(written: str, config_file: str, files: list[str]) -> str | None:
    """The list, or the folder with a final slash, that the end of a path from another machine names."""
    parts = [part for part in written.split("/") if part.strip(".")]
    for start in range(len(parts)):
        tail = "/".join(parts[start:]) + ("" if suffix(written) == ".txt" else "/")
        for path in (f"{folder(config_file)}/{tail}".lstrip("/"), tail):
            if any(name.startswith(path) for name in files):
                return path
            # Windows and macOS ignore case.
            if found := next((name for name in files if name.lower().startswith(path.lower())), None):
                return found[: len(path)]
        if len(parts) - start <= 2 and split_in(parts[start]):
            break  # what is left of test/images without `test` would be some other split's folder
    return None


def _add_images(reading: Reading, images: list[str], members: dict[str, list[str]]) -> None:
    """Images without a label file are background, if they lie where the dataset's images do."""
    entries = {entry.image: entry for entry in reading.entries if entry.image}
    folders = set(map(folder, entries))
    listed = {image for split in members.values() for image in split}
    for image in (image for image in images if image not in entries):
        if image in listed or folder(image) in folders or in_folder(image, IMAGE_FOLDERS):
            entries[image] = Entry(image, image, "fractions", image)
            reading.entries.append(entries[image])
            reading.note("Images without a label file, taken as background", image)
    for split, split_images in members.items():
        for image in split_images:
            entries[image].add_to(split)
