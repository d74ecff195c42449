"""Any detector's results files, read against a dataset."""

import json
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import number
from rcnn.data.layout import Finder, as_posix
from rcnn.data.samples import class_name
from rcnn.errors import RcnnError
from rcnn.evaluation.detection_files import number_in

ELSEWHERE = -1  # the index of an image that the dataset has in another split
_VOC_PREFIX = re.compile(r"^(comp\d+_([^_]+_)??)?det_[^_]+_")  # py-faster-rcnn puts a UUID after comp4
_COCO_FIELDS = ("image_id", "category_id", "bbox", "score", "file_name", "category_name")
_COCO_NEEDS = "image_id, category_id, bbox and score"
_LARGEST = float(np.finfo(np.float32).max)
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Results:
    detections: list[Detections]  # one for each sample
    classes: tuple[str, ...]  # to evaluate them with
    notes: tuple[str, ...]


def read_detections(path: Path, dataset: Dataset, samples: Sequence[Sample]) -> Results:
    """Any detector's VOC results folder (or one file of it) or COCO results file, for `samples` of `dataset`.

    One RcnnError lists the bad rows, and the images and classes that the dataset lacks.
    """
    table = _Table(dataset, samples)
    if path.is_dir():
        files = sorted(
            file for file in path.iterdir() if file.suffix.lower() == ".txt" and file.name[0] != "."
        )
        if not files:
            raise RcnnError(f"{path} has no VOC results files, such as comp4_det_test_cat.txt")
    else:
        files = [path]
    for file in files:
        try:
            (_read_voc if file.suffix.lower() == ".txt" else _read_coco)(file, table)
        except OSError as error:
            raise RcnnError(f"Cannot read {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise RcnnError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    return table.finish(path)


def _read_voc(file: Path, table: _Table) -> None:
    written = unquote(file.stem)
    try:
        label = table.label(written if written in table.classes else _VOC_PREFIX.sub("", written))
    except ValueError as error:
        table.problems[str(error)].append(file.name)
        return
    if table.files.setdefault(label, file.name) != file.name:
        table.problems[f"the class already has the file {table.files[label]}"].append(file.name)
    with file.open(encoding="utf-8-sig") as lines:
        for line_number, line in enumerate(lines, start=1):
            if not (fields := line.strip().rsplit(maxsplit=5)):  # from the right: names may have spaces
                continue
            try:
                if len(fields) != 6:
                    raise ValueError("a row should be IMAGE SCORE XMIN YMIN XMAX YMAX, with spaces between")
                score, x1, y1, x2, y2 = _numbers(fields[1:])
                table.add(table.image(fields[0]), label, score, x1 - 1, y1 - 1, x2, y2)
            except ValueError as error:
                table.problems[str(error)].append(f"{file.name} line {line_number}")


def _read_coco(file: Path, table: _Table) -> None:
    def compact(record: dict[str, Any]) -> Any:  # millions of dictionaries would take gigabytes
        return tuple(map(record.get, _COCO_FIELDS)) if "bbox" in record else record

    try:
        records = json.loads(file.read_bytes(), object_hook=compact)
    except (ValueError, RecursionError) as error:
        raise RcnnError(f"{file} is neither a VOC results folder nor valid JSON: {error}") from None
    if not isinstance(records, list):
        raise RcnnError(f"{file} should be a list of detections, each with {_COCO_NEEDS}")
    for position, record in enumerate(records):
        try:
            if not isinstance(record, tuple) or None in record[:4]:
                raise ValueError(f"a detection should have {_COCO_NEEDS}")
            image_id, category_id, box, score, file_name, category_name = record
            if not isinstance(box, list) or len(box) != 4:
                raise ValueError("bbox should be [x, y, width, height]")
            score, x, y, width, height = _numbers([score, *box])
            image = table.image(str(file_name)) if file_name else table.coco_image(str(image_id))
            label = table.label(str(category_name)) if category_name else table.coco_label(str(category_id))
            table.add(image, label, score, x, y, x + width, y + height)
        except ValueError as error:
            table.problems[str(error)].append(f"record {position + 1}")


def _numbers(values: Sequence[object]) -> list[float]:
    numbers = [number(value, "a score or coordinate") for value in values]
    if not sum(map(abs, numbers)) < _LARGEST:  # written so that NaN fails too
        raise ValueError("a score or coordinate is NaN, infinite or huge")
    return numbers


class _Table:
    """Gathers rows, and turns the names in them into indices. A name that it cannot place is a ValueError."""

    def __init__(self, dataset: Dataset, samples: Sequence[Sample]) -> None:
        self.dataset, self.samples = dataset, samples
        self.classes = list(dict.fromkeys([*dataset.classes, *dataset.category_ids]))
        self.problems: dict[str, list[str]] = defaultdict(list)
        self.files: dict[int, str] = {}
        self.indices, self.values, self.elsewhere = array("i"), array("f"), 0

        self.index = {sample.id: ELSEWHERE for sample in dataset.samples}
        self.index |= {sample.id: i for i, sample in enumerate(samples)}
        self.by_path = {
            Path(os.path.relpath(sample.path, dataset.root)).as_posix()
            if sample.path
            else sample.id: sample.id
            for sample in (*dataset.samples, *samples)
        }
        self.finder = Finder(self.by_path)
        self.by_number, self.by_coco_id = defaultdict(list), defaultdict(list)
        for name in self.index:
            self.by_number[number_in(name)].append(name)
        for sample in dataset.samples:
            if sample.image_id is not None:
                self.by_coco_id[str(sample.image_id)].append(sample.id)
        self.image, self.label = cache(self._image), cache(self._label)
        self.coco_image, self.coco_label = cache(self._coco_image), cache(self._coco_label)

    def _image(self, written: str) -> int:
        if written in self.index:
            return self.index[written]
        names = [self.by_path[path] for path in self.finder.closest(as_posix(written), "")]
        if not names and (value := number_in(written)) is not None:
            names = self.by_number[value]
        return self._one_of(names, written)

    def _coco_image(self, written: str) -> int:
        written = _without_point(written)
        return (
            self._one_of(self.by_coco_id.get(written, []), written)
            if self.by_coco_id
            else self.image(written)
        )

    def _one_of(self, names: list[str], written: str) -> int:
        """The split's own image comes first: exports often number every split from 0."""
        if not names:
            raise ValueError(f"the dataset has no image {written[:80]!r}")
        here = [name for name in names if self.index[name] != ELSEWHERE]
        if len(here) > 1:
            raise ValueError(f"the image {written!r} could be {here[0]} or {here[1]}")
        return self.index[here[0]] if here else ELSEWHERE

    def _label(self, written: str) -> int:
        if class_name(written) not in self.classes:
            raise ValueError(f"the dataset has no class {written[:80]!r}, only {', '.join(self.classes)}")
        return self.classes.index(class_name(written))

    def _coco_label(self, written: str) -> int:
        ids = self.dataset.category_ids or {name: i for i, name in enumerate(self.dataset.classes, start=1)}
        names = {str(key): name for name, key in ids.items()}
        if (name := names.get(_without_point(written))) is None:
            known = ", ".join(f"{key} = {name}" for key, name in names.items())
            raise ValueError(f"the dataset has no category_id {written[:80]}, only {known}")
        return self.label(name)

    def add(self, image: int, label: int, score: float, x1: float, y1: float, x2: float, y2: float) -> None:
        if x2 < x1 or y2 < y1:
            raise ValueError("the box is reversed: its width or height is negative")
        if image == ELSEWHERE:
            self.elsewhere += 1
        else:
            self.indices.extend((image, label))
            self.values.extend((score, x1, y1, x2, y2))

    def finish(self, path: Path) -> Results:
        if self.problems:
            lines = [
                f"{places[0]}{f' and {len(places) - 1:,} more' if places[1:] else ''}: {problem}"
                for problem, places in self.problems.items()
            ]
            if len(lines) > _PROBLEMS_SHOWN:
                lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN:,} more problems"]
            raise RcnnError("\n  ".join([f"Cannot use the detections in {path}:", *lines]))
        if self.elsewhere and not self.indices:
            raise RcnnError(f"All detections in {path} are on images of another split; choose that split")
        image, label = np.array(self.indices).reshape(-1, 2).T
        values = np.array(self.values).reshape(-1, 5)
        order = np.lexsort((-values[:, 0], image))
        found = Detections(values[order, 1:], values[order, 0], np.array(self.classes, str)[label[order]])
        starts = np.searchsorted(image[order], np.arange(len(self.samples) + 1))
        notes = (
            [f"Detections on images of other splits, left out: {self.elsewhere:,}."] if self.elsewhere else []
        )
        if self.coco_label.cache_info().currsize and not self.dataset.category_ids:
            notes.append("The dataset has no COCO ids, so category_id counts its sorted class names from 1.")
        return Results(
            [found[start:stop] for start, stop in pairwise(starts)],
            tuple(dict.fromkeys([*self.dataset.classes, *(self.classes[i] for i in np.unique(label))])),
            tuple(notes),
        )


def _without_point(written: str) -> str:
    """Ids that went through a float array are written as 7.0."""
    return written.strip().removesuffix(".0")
