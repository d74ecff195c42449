"""Detections written as COCO results, CSV or VOC results. `read_results` reads them back.

`images` are a dataset's samples, or the names of loose photos; `detections[i]` belongs to `images[i]`.
"""

import csv
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.data.layout import as_posix, stem
from rcnn.outputs import COCO, CSV, CSV_HEADER, TIMED_CSV_HEADER, VOC, Kind, check_output, output_draft

Images = Sequence[Sample | str]

# VOC counts pixels from 1 and includes both ends.
VOC_OFFSET = np.array([1, 1, 0, 0])
_VOC_NAME = "comp4_det_test_{}.txt"
# Also a start that hides a file or means the parent, an end that Windows drops, and the names of its devices.
_UNSAFE_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|%]|^\.|[. ]\Z|^(?i:con|prn|aux|nul|com[0-9]|lpt[0-9])(?=\.|\Z)'
)
_LONGEST_NAME = 230  # bytes, of the 255 that file systems allow


def write_coco(
    path: Path,
    images: Images,
    detections: Sequence[Detections],
    classes: Sequence[str],
    category_ids: Mapping[str, int] | None = None,
    image_ids: Sequence[int | str] = (),
) -> None:
    """Given ids, and samples' own, are kept. Records also name their image and class, for when there are none.

    Other classes are numbered in order from 1. Other images take the numbers that they are named by
    (`000139.jpg`) if all of them are, and are otherwise numbered in order from 1.
    """
    known = zip(images, image_ids or _image_ids(images), detections, strict=True)
    records = (({"image_id": key, "file_name": _name(image)}, found) for image, key, found in known)
    write_coco_records(path, records, classes, category_ids)


def write_coco_records(
    path: Path,
    images: Iterable[tuple[dict[str, Any], Detections]],
    classes: Sequence[str],
    category_ids: Mapping[str, int] | None,
) -> None:
    """In flat memory. Each image comes with the fields that its records share."""
    ids = dict(category_ids or {})
    for name in classes:
        ids.setdefault(name, max(ids.values(), default=0) + 1)
    with _writing(path, COCO) as file:
        file.write("[")
        separator = "\n"
        for fields, found in images:
            for label, score, (x1, y1, x2, y2) in _rows(found):
                record = {
                    **fields,
                    "category_id": ids[label],
                    "bbox": [x1, y1, round(x2 - x1, 3), round(y2 - y1, 3)],
                    "score": score,
                    "category_name": label,
                }
                file.write(separator + json.dumps(record))
                separator = ",\n"
        file.write("\n]\n")


def spreadsheet_text(name: str) -> str:
    """With an apostrophe in front where a spreadsheet would run it as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def write_csv(path: Path, images: Images, detections: Sequence[Detections]) -> None:
    write_csv_rows(path, ((_name(image), (), found) for image, found in zip(images, detections, strict=True)))


def write_csv_rows(
    path: Path, images: Iterable[tuple[str, tuple, Detections]], *, timed: bool = False
) -> None:
    """In flat memory. Each image comes as its name, its frame and time if `timed`, and its detections."""
    with _writing(path, CSV) as file:
        file.write(TIMED_CSV_HEADER if timed else CSV_HEADER)
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
        for name, moment, found in images:
            writer.writerows(
                (spreadsheet_text(name), *moment, spreadsheet_text(label), score, *box)
                for label, score, box in _rows(found)
            )


def file_names(classes: Sequence[str]) -> dict[str, str]:
    """A name of its own for each class's file or folder, percent-encoded where a file system requires it."""
    folded, names = Counter(name.casefold() for name in classes), {}
    for label in classes:
        safe = _UNSAFE_IN_A_FILE_NAME.sub(lambda match: _percent_encoded(match[0]), label)
        if folded[label.casefold()] > 1:  # Cat and cat would be one file on Windows and macOS
            safe = _percent_encoded(label)
        if len(whole := safe.encode()) > _LONGEST_NAME:
            safe = f"{whole[: _LONGEST_NAME - 9].decode(errors='ignore')}-{zlib.crc32(whole):08x}"
        names[label] = safe
    return names


def write_voc(folder: Path, images: Images, detections: Sequence[Detections], classes: Sequence[str]) -> None:
    """One `comp4_det_test_CLASS.txt` a class.

    Earlier files of other classes are removed, since they would be scored with these.
    """
    earlier, written = check_voc_folder(folder), set()
    names = [" ".join(_name(image).split()) for image in images]
    for label, safe in file_names(classes).items():
        path = folder / _VOC_NAME.format(safe)
        with _writing(path, VOC) as file:
            for name, found in zip(names, detections, strict=True):
                if (chosen := found.labels == label).any():
                    for _, score, box in _rows(found[chosen], VOC_OFFSET):
                        print(name, score, *box, file=file)
        written.add(path.stat().st_ino)  # not its name, which some file systems spell their own way
    for path in earlier:
        if path.stat().st_ino not in written:
            path.unlink()


def check_voc_folder(folder: Path) -> list[Path]:
    """Refuse a folder that holds others' results. Returns the files of an earlier run."""
    earlier = sorted(folder.glob(_VOC_NAME.format("*")))
    for path in earlier or [folder / _VOC_NAME.format("CLASS")]:
        check_output(path, VOC)
    return earlier


def number_in(name: str) -> int | None:
    """The image id that tools derive from a name such as `000139` or `2008_000001`."""
    return int(name) if re.fullmatch(r"[0-9]{1,18}(_[0-9]{1,18})?", name) else None


def _image_ids(images: Images) -> Sequence[int | str | None]:
    own = [image.image_id if isinstance(image, Sample) else None for image in images]
    named = [number_in(stem(as_posix(_name(image)))) for image in images]
    for ids in (own, named):
        if len(set(ids) - {None}) == len(images):
            return ids
    return range(1, len(images) + 1)


def _name(image: Sample | str) -> str:
    return image.id if isinstance(image, Sample) else image


def _rows(found: Detections, offset: np.ndarray | int = 0) -> Iterator[tuple[str, float, list[float]]]:
    # Scores keep every digit of their own type and gain none: rounding would tie them and change AP.
    scores = map(float, found.scores.astype(str))
    boxes = (found.boxes.astype(np.float64) + offset).round(3)
    return zip(found.labels.tolist(), scores, boxes.tolist(), strict=True)


def _percent_encoded(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


@contextmanager
def _writing(path: Path, kind: Kind) -> Iterator[TextIO]:
    with (
        output_draft(path, kind) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file
