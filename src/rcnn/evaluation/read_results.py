"""Any detector's results, read against a dataset."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from rcnn.boxes import Detections, clip
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import counted
from rcnn.errors import RcnnError
from rcnn.evaluation.category_numbers import fits_another_numbering
from rcnn.evaluation.result_formats import (
    VOC_PREFIX,
    read_class_file,
    read_coco,
    read_csv,
    read_image_file,
    voc_class,
)
from rcnn.evaluation.result_rows import ResultRows

type Reader = Callable[[Path, ResultRows], None]

# How the dataset's notes on these start.
_CLIPPED_LABELS = "Boxes that cross the border"
_SEVERAL_NUMBERINGS = "Files that number their categories differently"


@dataclass(frozen=True)
class Results:
    samples: list[Sample]  # to evaluate them on
    detections: list[Detections]  # one for each sample
    classes: tuple[str, ...]  # in the dataset's own order
    notes: tuple[str, ...]


def read_detections(path: Path, dataset: Dataset, samples: Sequence[Sample]) -> Results:
    """A results file, or a folder of them, for `samples` of `dataset`.

    One RcnnError lists the bad rows, and the images that the dataset lacks.
    """
    rows = _read_rows(path, dataset, samples)
    image, label, scores, boxes = rows.columns()
    if rows.elsewhere and not len(image):
        raise RcnnError(f"All detections in {path} are on images of another split; choose that split")
    if len(boxes) and boxes.max() <= 2:
        raise RcnnError(f"The boxes in {path} are fractions of their images; write them in pixels")
    found = Detections(boxes, scores, np.array(rows.classes, str)[label])
    starts = np.searchsorted(image, np.arange(len(samples) + 1))
    detections = [found[start:stop] for start, stop in pairwise(starts)]

    notes = _check_classes(path, rows, detections, label)
    known = rows.classes[: rows.known]
    if len(known) < len(rows.classes):
        detections = [found[np.isin(found.labels, known)] for found in detections]
    if _has_note(dataset, _CLIPPED_LABELS):
        # Otherwise a detection that equals its label as written would no longer match it.
        notes.append("Detections are clipped at the border, as the dataset's boxes were.")
        detections = [
            replace(found, boxes=clip(found.boxes, sample.width, sample.height))
            for sample, found in zip(samples, detections, strict=True)
        ]
    scored, image_notes = _images_to_score(rows)
    used = {*dataset.classes, *(rows.classes[index] for index in np.unique(label))}
    return Results(
        [samples[index] for index in scored],
        [detections[index] for index in scored],
        tuple(name for name in known if name in used),
        (*image_notes, *notes),
    )


def _read_rows(path: Path, dataset: Dataset, samples: Sequence[Sample]) -> ResultRows:
    rows = ResultRows(dataset, samples)
    files = _files_in(path) if path.is_dir() else [path]
    kind = files[0].suffix.lower()
    read = _text_reader(path, files, rows) if kind == ".txt" else read_csv if kind == ".csv" else read_coco
    for file in files:
        try:
            read(file, rows)
        except OSError as error:
            raise RcnnError(f"Cannot read {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise RcnnError(f"{file} is not UTF-8 text; save it as UTF-8") from None
        except (ValueError, csv.Error) as error:
            rows.problems[str(error)].append(file.name)
    rows.raise_problems(path)
    return rows


def _files_in(folder: Path) -> list[Path]:
    visible = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    if files := [file for file in visible if file.suffix.lower() == ".txt"]:
        return files
    raise RcnnError(
        f"{folder} has no .txt files of results, one a class or one an image. "
        "For COCO results or CSV, name the file itself."
    )


def _text_reader(path: Path, files: Sequence[Path], rows: ResultRows) -> Reader:
    """Files are named after their classes, or after their images."""
    classes = sum(bool(VOC_PREFIX.match(f.stem) or rows.class_called(voc_class(f, rows))) for f in files)
    images = sum(bool(rows.images_called(file.stem)) for file in files)
    if classes == images:
        raise RcnnError(
            f"Cannot tell whether {path} has a file for each class or for each image. "
            "Name them like comp4_det_test_CLASS.txt, or like the dataset's images."
        )
    read, subject = (read_class_file, "class") if classes > images else (read_image_file, "image")
    first: dict[str, str] = {}
    for file in files:
        names = [voc_class(file, rows)] if classes > images else rows.images_called(file.stem)
        if len(names) == 1 and first.setdefault(names[0], file.name) != file.name:
            rows.problems[f"the {subject} already has the file {first[names[0]]}"].append(file.name)
    return read


def _check_classes(
    path: Path, rows: ResultRows, detections: Sequence[Detections], label: np.ndarray
) -> list[str]:
    """Notes on the classes that the dataset lacks and on a numbering that it does not state, or an error."""
    strangers = [rows.classes[index] for index in label[label >= rows.known]]
    numbering = ", ".join(f"{key} = {name}" for name, key in rows.category_ids.items())
    if strangers and len(strangers) == len(label):
        own = numbering if rows.by_id else ", ".join(rows.classes[: rows.known])
        lacked = ", ".join(list(dict.fromkeys(strangers))[:10])
        raise RcnnError(f"The dataset has none of the classes in {path}: no {lacked}, only {own}")
    notes = []
    if strangers:
        notes.append(counted("Detections of classes with no objects in the dataset, left out", strangers))
    if not rows.by_id:
        return notes
    if not rows.dataset.category_ids:
        notes.append(f"The dataset does not number its classes, so they were counted from 1: {numbering}.")
    if fits_another_numbering(rows.samples, detections, rows.classes):
        doubt = f"The classes in {path} have only numbers, and its boxes do not fit category_id {numbering}."
        stated = rows.dataset.category_ids and not _has_note(rows.dataset, _SEVERAL_NUMBERINGS)
        if not stated or max(rows.by_id.values()) >= rows.known:
            raise RcnnError(f"{doubt} Number them so, or name them: in COCO results with a category_name.")
        notes.append(f"{doubt} Check how the detector numbers them.")
    return notes


def _has_note(dataset: Dataset, start: str) -> bool:
    return any(note.startswith(start) for note in dataset.notes)


def _images_to_score(rows: ResultRows) -> tuple[list[int], list[str]]:
    """Indices into the samples, and notes."""
    scored, notes = list(range(len(rows.samples))), []
    missing = {index: sample.id for index, sample in enumerate(rows.samples) if sample.path is None}
    if 0 < len(missing) < len(scored):
        # Without any image, or with results on a missing one, the detector ran on another copy of the dataset.
        if rows.named_images.isdisjoint(missing):
            scored, fate = [index for index in scored if index not in missing], "left out"
        else:
            fate = "scored since the results name some"
        notes.append(counted(f"Annotations whose image is missing, {fate}", list(missing.values())))
    if any(not rows.samples[index].difficult.all() for index in set(scored) - rows.named_images):
        notes.append(
            f"There are results for only {len(rows.named_images):,} of the {len(scored):,} images. "
            "The objects in the others count as missed."
        )
    if rows.elsewhere:
        notes.append(f"Detections on images of other splits, left out: {rows.elsewhere:,}.")
    return scored, notes
