"""Proposals from any method, in a CSV file: `image,x1,y1,x2,y2`, each image's best box first."""

import csv
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
lazy import pandas as pd

from rcnn.boxes import clip, sizes
from rcnn.data.csv_boxes import HEADINGS
from rcnn.data.dataset import Sample
from rcnn.data.entries import counted, parse_text
from rcnn.data.files import is_image
from rcnn.errors import RcnnError
from rcnn.outputs import CSV, write_output
from rcnn.progress import say
from rcnn.proposals.image_names import match_names, single_spaced

HEADER = "image,x1,y1,x2,y2"
_COLUMNS = ("filename", "xmin", "ymin", "xmax", "ymax")
_TITLE_LINES = 100  # that may stand above the header
_ROWS_AT_ONCE = 1 << 18

Problems = dict[str, list[int]]  # the lines that have each


@dataclass(frozen=True)
class _Layout:
    skipped: int  # lines before the first row
    delimiter: str
    width: int
    places: list[int]  # of `_COLUMNS`


def write_proposals(path: Path, images: Iterable[tuple[Path, np.ndarray]]) -> int:
    """Write each image's (N, 4) integer boxes. Returns the number of images; without any, nothing is written."""
    tables = []
    for image, boxes in images:
        name = image.as_posix()
        if not re.match(r"[\w/.]", name):  # a spreadsheet would run `=a.jpg` as a formula
            name = f"./{name}"
        text = io.StringIO()
        # A box without area says that the image was searched.
        csv.writer(text, lineterminator="\n").writerows([name, *box] for box in boxes.tolist() or [[0] * 4])
        tables.append(text.getvalue().encode(errors="backslashreplace"))
    if tables:
        tables[-1] = tables[-1][:-1] + b".\n"  # the checksum follows as far decimals
        write_output(path, b"".join([f"{HEADER}\n".encode(), *tables]), CSV)
    return len(tables)


def read_proposals(path: Path, samples: Sequence[Sample]) -> list[np.ndarray]:
    """For each sample, its (N, 4) int32 boxes in the file's order, rounded and clipped to the image.

    Rows of other images are passed over. The samples' files are not opened.
    """
    problems: Problems = defaultdict(list)
    try:
        rows = _read_rows(path, problems)
        _raise_problems(problems)
        proposals, left_out = [], []
        for sample, name in zip(samples, match_names(rows, samples), strict=True):
            lines, boxes = map(np.concatenate, zip(*rows[name], strict=True))
            proposals.append(_fit_to_image(boxes, lines, sample, problems))
            if len(proposals[-1]) < boxes.any(axis=1).sum():
                left_out.append(sample.id)
        _raise_problems(problems)
    except UnicodeDecodeError:
        raise RcnnError(f"Cannot use the proposals in {path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, csv.Error) as error:
        problem = getattr(error, "strerror", None) or error
        raise RcnnError(f"Cannot use the proposals in {path}: {problem}") from None
    if left_out:
        say(counted("Images whose proposals without area were left out", left_out))
    return proposals


def _fit_to_image(boxes: np.ndarray, lines: np.ndarray, sample: Sample, problems: Problems) -> np.ndarray:
    if np.abs(boxes).max() <= 2 and (boxes.round(3) % 1).any():
        problems["boxes are in fractions of the image; multiply by its width and height"].append(lines[0])
    clipped = clip(boxes, sample.width, sample.height)
    outside = (sizes(boxes) > 0).all(axis=1) & (sizes(clipped) <= 0).any(axis=1)
    problems["the box lies outside its image; use the pixels of the upright original"] += list(lines[outside])
    whole = clipped.round().astype(np.int32)
    return whole[(sizes(whole) > 0).all(axis=1)]


def _read_rows(path: Path, problems: Problems) -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    """By image as the file names it: runs of line numbers and their (N, 4) boxes."""
    layout, rows = _layout(path), defaultdict(list)
    for table in _tables(path, layout):
        lines = (table.index.to_numpy() + layout.skipped + 1).astype(np.uint32)
        images, corners = table[layout.places[0]].cat, table[layout.places[1:]]
        # A blank name has the code -1, and so takes the last entry.
        spellings = [*map(single_spaced, images.categories), ""]
        codes, names = pd.factorize(np.array(spellings, object))
        codes = codes[images.codes]
        boxes = np.stack([_numbers(corners[place], layout.delimiter) for place in corners], axis=1)
        blank = corners.isna().all(axis=1).to_numpy()
        boxes[blank] = 0  # how other tools list an image without boxes
        unnamed = np.array([not name for name in names])[codes]
        worded = np.array([name.startswith("#") or _word(name) in HEADINGS["filename"] for name in names])
        # Empty rows, comments, and the headers of files that were joined.
        wanted = ~(unnamed & blank | (worded[codes] | unnamed) & np.isnan(boxes).all(axis=1))
        for problem, wrong in {
            "the image's name is missing": unnamed,
            "x1, y1, x2 and y2 should be four finite numbers": ~np.isfinite(boxes).all(axis=1),
            "the box is reversed; x2 and y2 are its far corner, not its size": (
                boxes[:, 2:] < boxes[:, :2]
            ).any(axis=1),
            _too_long(layout): table[layout.width].notna().to_numpy(),
        }.items():
            problems[problem] += lines[wanted & wrong].tolist()
            wanted &= ~wrong
        order = np.flatnonzero(wanted)[np.argsort(codes[wanted], kind="stable")]
        found, starts = np.unique(codes[order], return_index=True)
        for code, own in zip(found, np.split(order, starts)[1:], strict=True):
            rows[names[code]].append((lines[own], boxes[own]))
    return rows


def _tables(path: Path, layout: _Layout) -> Iterator[pd.DataFrame]:
    """The rows, a part at a time. One column more than the header has shows rows that are too long."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        try:
            yield from pd.read_csv(
                file,
                sep=layout.delimiter,
                skiprows=layout.skipped,
                names=range(layout.width + 1),
                index_col=False,
                dtype={layout.places[0]: "category"},
                keep_default_na=False,  # an image may be called NA
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,  # so that line numbers hold
                chunksize=_ROWS_AT_ONCE,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            line = re.search(r"fields in (line \d+)", str(error))
            raise ValueError(f"{line[1]}: {_too_long(layout)}" if line else str(error).strip()) from None


def _too_long(layout: _Layout) -> str:
    return f"the row has more than {layout.width} values; quote names that hold a {layout.delimiter!r}"


def _numbers(column: pd.Series, delimiter: str) -> np.ndarray:
    """As float32, with NaN for what is not a number."""
    if column.dtype.kind not in "iuf":
        text = column.astype(str).str.strip()
        # Where the decimal mark is a comma, spreadsheets separate with something else.
        column = pd.to_numeric(text if delimiter == "," else text.str.replace(",", "."), errors="coerce")
    with np.errstate(over="ignore"):
        return column.to_numpy(np.float32)


def _layout(path: Path) -> _Layout:
    with path.open(encoding="utf-8-sig") as file:
        first_lines = parse_text("".join(islice(file, _TITLE_LINES)).encode()).split("\n")
    for index, line in enumerate(first_lines):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            words = list(map(_word, cells))
            places = [[words.index(word) for word in HEADINGS[key] if word in words] for key in _COLUMNS]
            if all(places):
                return _Layout(index + 1, delimiter, len(cells), [found[0] for found in places])
            if index == 0 and len(cells) == len(_COLUMNS) and is_image(cells[0].strip()):
                return _Layout(0, delimiter, len(cells), list(range(len(cells))))
    raise ValueError(f"it should have a header with the columns {HEADER}")


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _raise_problems(problems: Problems) -> None:
    found = [
        f"line {min(lines)}{f' and {len(lines) - 1:,} more' if lines[1:] else ''}: {problem}"
        for problem, lines in problems.items()
        if lines
    ]
    if found:
        raise ValueError("\n  ".join(found))
