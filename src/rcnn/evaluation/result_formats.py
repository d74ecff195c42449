"""One reader for each format of results file. Each adds its detections, and its problems, to `rows`."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from rcnn.data.entries import number
from rcnn.errors import RcnnError
from rcnn.evaluation.result_rows import ELSEWHERE, ResultRows

VOC_PREFIX = re.compile(r"^(comp\d+_([^_]+_)??)?det_[^_]+_")  # py-faster-rcnn puts a UUID after comp4
_COCO_FIELDS = ("image_id", "category_id", "bbox", "score", "file_name", "category_name")
_COCO_NEEDS = "image_id, category_id, bbox and score"
_COCO_LISTS = ("annotations", "detections", "predictions", "results")
_CSV_COLUMNS = ("image", "class", "score", "x1", "y1", "x2", "y2")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # what `spreadsheet_text` puts in front
_IMAGE_ROWS = "CLASS SCORE XMIN YMIN XMAX YMAX in pixels, or YOLO's INDEX X Y WIDTH HEIGHT SCORE in fractions"
_FRACTION_LIMIT = 1.1  # a fraction may cross the border a little
_LARGEST = float(np.finfo(np.float32).max)


def voc_class(file: Path, rows: ResultRows) -> str:
    written = unquote(file.stem)
    return rows.class_called(written) or VOC_PREFIX.sub("", written)


def read_class_file(file: Path, rows: ResultRows) -> None:
    """VOC results: one class's detections, counted from 1 with both ends included."""
    label = rows.label(voc_class(file, rows))
    for line_number, fields in _text_rows(file):
        try:
            if len(fields) != 6:
                raise ValueError("a row should be IMAGE SCORE XMIN YMIN XMAX YMAX, with spaces between")
            score, x1, y1, x2, y2 = _numbers(fields[1:])
            rows.add(rows.image(fields[0]), label, score, x1 - 1, y1 - 1, x2, y2)
        except ValueError as error:
            rows.problems[str(error)].append(f"{file.name} line {line_number}")


def read_image_file(file: Path, rows: ResultRows) -> None:
    """One image's detections: YOLO's, or named ones counted from 0 with both ends included."""
    image = rows.image(file.stem)
    for line_number, fields in _text_rows(file):
        try:
            if len(fields) != 6:
                raise ValueError(f"a row should be {_IMAGE_ROWS}")
            name, values = fields[0], _numbers(fields[1:])
            if name.isdecimal() and max(values) <= _FRACTION_LIMIT:
                box = _yolo_box(values[:4], image, rows)
                rows.add(image, _indexed_class(name, rows), values[4], *box)
                continue
            score, x1, y1, x2, y2 = values
            if x2 < x1 or y2 < y1:
                raise ValueError(f"the box is reversed; a row should be {_IMAGE_ROWS}")
            is_index = name.isdecimal() and not rows.class_called(name)
            label = _indexed_class(name, rows) if is_index else rows.label(name)
            rows.add(image, label, score, x1, y1, x2 + 1, y2 + 1)
        except ValueError as error:
            rows.problems[str(error)].append(f"{file.name} line {line_number}")


def read_coco(file: Path, rows: ResultRows) -> None:
    """A list of COCO results, or an object that holds one and may name its images and categories."""

    def compact(record: dict[str, Any]) -> Any:  # millions of dictionaries would take gigabytes
        return tuple(map(record.get, _COCO_FIELDS)) if "bbox" in record else record

    try:
        document = json.loads(file.read_bytes(), object_hook=compact)
    except (ValueError, RecursionError) as error:
        raise RcnnError(f"{file} is not a .txt or .csv file, nor valid JSON: {error}") from None
    sections = document if isinstance(document, dict) else {"results": document}
    records = next((sections[key] for key in _COCO_LISTS if key in sections), None)
    if not isinstance(records, list):
        raise RcnnError(
            f"{file} should be a list of detections, each with {_COCO_NEEDS}, "
            'or an object with that list as "annotations"'
        )
    file_names = _names_by_id(sections.get("images"), "file_name")
    category_names = _names_by_id(sections.get("categories"), "name")
    for position, record in enumerate(records):
        try:
            if not isinstance(record, tuple) or None in record[:4]:
                raise ValueError(f"a detection should have {_COCO_NEEDS}")
            image_id, category_id, box, score, file_name, name = record
            if not isinstance(box, list) or len(box) != 4:
                raise ValueError("bbox should be [x, y, width, height]")
            score, x, y, width, height = _numbers([score, *box])
            image_id, category_id = _id(image_id), _id(category_id)
            file_name, name = file_name or file_names.get(image_id), name or category_names.get(category_id)
            image = rows.image(str(file_name)) if file_name else rows.coco_image(image_id)
            label = rows.label(str(name)) if name else rows.coco_label(category_id)
            rows.add(image, label, score, x, y, x + width, y + height)
        except ValueError as error:
            rows.problems[str(error)].append(f"{file.name} record {position + 1}")


def read_csv(file: Path, rows: ResultRows) -> None:
    """Our own CSV, also after a spreadsheet has saved it."""
    with file.open(encoding="utf-8-sig", newline="") as lines:
        header_line, delimiter, header = _csv_header(file, lines)
        places = [header.index(column) for column in _CSV_COLUMNS]
        table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in table:
            if not "".join(cells).strip():
                continue
            try:
                if len(cells) <= max(places) or "".join(cells[len(header) :]).strip():
                    raise ValueError(f"a row should have {len(header)} cells, as the header has")
                image, name, *values = (_FORMULA_GUARD.sub("", cells[place]).strip() for place in places)
                if delimiter != ",":  # as in the countries that write 0,5
                    values = [value.replace(",", ".") for value in values]
                rows.add(rows.image(image), rows.label(name), *_numbers(values))
            except ValueError as error:
                rows.problems[str(error)].append(f"{file.name} line {header_line + table.line_num}")


def _csv_header(file: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its names. A title may come before it."""
    for line_number, line in enumerate(lines, start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if set(_CSV_COLUMNS) <= set(header):
                return line_number, delimiter, header
    raise RcnnError(f"{file} should have a header with the columns {','.join(_CSV_COLUMNS)}")


def _text_rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    with file.open(encoding="utf-8-sig") as lines:
        for line_number, line in enumerate(lines, start=1):
            if fields := line.strip().rsplit(maxsplit=5):  # from the right: names may have spaces
                yield line_number, fields


def _indexed_class(index: str, rows: ResultRows) -> int:
    ids = list(rows.category_ids.values())
    if rows.dataset.format == "coco" and ids != list(range(1, len(ids) + 1)):
        raise ValueError("a class index is ambiguous, as the dataset's ids are not 1, 2, 3; name the classes")
    return rows.coco_label(str(int(index) + 1))


def _yolo_box(values: Sequence[float], image: int, rows: ResultRows) -> list[float]:
    x, y, width, height = values
    corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if min(corners) < 1 - _FRACTION_LIMIT or max(corners) > _FRACTION_LIMIT:
        raise ValueError(f"the box leaves the image; a row should be {_IMAGE_ROWS}")
    size = (1, 1) if image == ELSEWHERE else (rows.samples[image].width, rows.samples[image].height)
    return [corner * side for corner, side in zip(corners, size * 2, strict=True)]


def _names_by_id(section: object, key: str) -> dict[str, object]:
    records = section if isinstance(section, list) else []
    return {_id(record.get("id")): record.get(key) for record in records if isinstance(record, dict)}


def _id(value: object) -> str:
    """Ids that went through a float array are written as 7.0."""
    return str(value).strip().removesuffix(".0")


def _numbers(values: Sequence[object]) -> list[float]:
    numbers = [number(value, "a score or coordinate") for value in values]
    if not sum(map(abs, numbers)) < _LARGEST:  # written so that NaN fails too
        raise ValueError("a score or coordinate is NaN, infinite or huge")
    return numbers
