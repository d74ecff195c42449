"""A table with one box a row: under a header such as TensorFlow's, or without one in RetinaNet's order."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from rcnn.data.entries import (
    MAX_WHOLE_SET_BYTES,
    Entry,
    Object,
    Reading,
    flag,
    number,
    parse_text,
    stated_size,
)
from rcnn.data.files import TABLE_SUFFIXES, is_image, suffix
from rcnn.data.layout import Finder, file_split, named_entry, release_namesakes, split_name
from rcnn.data.split_lists import read_split_lists

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_RETINANET = ("filename", *_CORNERS, "class")
# Each column's names, in lower case and without punctuation. Of several in one header, the first here holds.
HEADINGS = {
    "filename": ("filename", "imagepath", "imagename", "image", "file", "path", "imageid"),
    "class": ("class", "classname", "label", "labelname", "category", "name"),
    "xmin": ("xmin", "x1"),
    "ymin": ("ymin", "y1"),
    "xmax": ("xmax", "x2"),
    "ymax": ("ymax", "y2"),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "difficult": ("difficult",),
    "split": ("split",),
    "score": ("score", "confidence", "conf"),
}

type Row = dict[str, str]


def read_csv(root: Path, files: list[str]) -> Reading:
    reading = Reading(root, "CSV")
    images = [name for name in files if is_image(name)]
    finder = Finder(images)
    for name in (name for name in files if suffix(name) in TABLE_SUFFIXES):
        try:
            reading.entries += _entries(reading, name, finder)
        except (csv.Error, ValueError) as error:
            reading.problems.append(f"{name}: {error}")
    release_namesakes(reading.entries)
    if reading.entries and not any(entry.splits for entry in reading.entries):
        read_split_lists(reading, files, images)
    return reading


def _entries(reading: Reading, name: str, finder: Finder) -> list[Entry]:
    entries: dict[tuple[str, str | None], Entry] = {}
    own_split = file_split(name)
    for line, row in _rows(reading.parse(name, parse_text, MAX_WHOLE_SET_BYTES) or ""):
        if not row["filename"]:
            reading.problems.append(f"{name}, line {line}: the image's name is missing")
            continue
        key = row["filename"], split_name(row.get("split", "")) or own_split
        if key not in entries:
            entries[key] = named_entry(reading, finder, name, *key)
            entries[key].size = stated_size(row.get("width"), row.get("height"))
        if not any(row[column] for column in _RETINANET[1:]):  # how an image without objects is listed
            continue
        try:
            corners = [number(row[column], column) for column in _CORNERS]
            difficult = flag(row.get("difficult"), "difficult")
            entries[key].objects.append(Object(row["class"], corners, f"line {line}", difficult))
        except ValueError as error:
            reading.problems.append(f"{name}, line {line}: {error}")
    return list(entries.values())


def _rows(text: str) -> Iterator[tuple[int, Row]]:
    """The rows of boxes with their line numbers. Titles above them and repeated headers are passed over."""
    # Where the decimal mark is a comma, spreadsheets separate with semicolons.
    delimiter = next((mark for mark in "\t;" if re.search(f"({mark}[^{mark}\r\n]*){{5}}", text[:4096])), ",")
    table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    columns: dict[str, int] = {}
    width = 0
    for cells in table:
        cells = [cell.strip() for cell in cells]
        if not any(cells) or (cells[0].startswith("#") and not any(map(is_image, cells))):
            continue
        if header := _columns(cells):
            columns, width = header, len(cells)
            continue
        if not columns and is_image(cells[0]):
            columns, width = {column: index for index, column in enumerate(_RETINANET)}, len(_RETINANET)
        if not columns:
            continue
        if any(cells[width:]):
            raise ValueError(
                f"line {table.line_num} has {len(cells)} values, not {width}. Quote names that hold a "
                f"{delimiter!r}, and name any further columns in a header"
            )
        row = {column: cells[index] if index < len(cells) else "" for column, index in columns.items()}
        if delimiter == ";":
            row |= {column: row[column].replace(",", ".") for column in _CORNERS}
        yield table.line_num, row
    if text and not columns:
        raise ValueError(f"has no header with the columns {', '.join(_RETINANET)}, nor rows in that order")


def _columns(cells: list[str]) -> dict[str, int] | None:
    """Where each column is, if these cells are a header."""
    words = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    if set(words).isdisjoint(HEADINGS["xmin"]) or set(words).isdisjoint(HEADINGS["ymin"]):
        return None
    columns = {
        column: words.index(found[0])
        for column, headings in HEADINGS.items()
        if (found := [heading for heading in headings if heading in words])
    }
    if "score" in columns:
        raise ValueError(
            "has scores, so it holds predictions. Move it out of the dataset, or remove that column"
        )
    if missing := [column for column in _RETINANET if column not in columns]:
        raise ValueError(f"has no column named {' or '.join(HEADINGS[missing[0]])}")
    return columns
