"""`rcnn detect`. Each result is passed on as it comes, so that a long video takes no more memory."""

import csv
import json
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.cli.batch import Batch
from rcnn.cli.printing import printable
from rcnn.data.video import is_video
from rcnn.errors import RcnnError
from rcnn.evaluation import detection_files as files
from rcnn.outputs import COCO, CSV, check_output
from rcnn.progress import say
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.model import Model
lazy from rcnn.detector.result import Result
lazy from rcnn.evaluation.coco_numbering import Numbering, find_numbering
lazy from rcnn.report.drawing_crops import Crops
lazy from rcnn.report.drawing_files import drawn_video, is_drawing_in, place_drawings, write_drawing

type Writer = Callable[[Iterable[Result], Model], None]


def run(arguments: Namespace) -> None:
    batch, out = Batch(arguments.images, "Detecting", videos=True), arguments.out
    for folder in filter(None, (arguments.draw, arguments.crop)):
        batch.paths = _without_earlier_drawings(batch.paths, folder)
    drawings = place_drawings(batch.paths, arguments.draw) if arguments.draw else {}
    write = _writer(out, batch.paths) if out else _discard
    detector = Detector.load(
        arguments.model, device=arguments.device, precision=arguments.precision, scale=arguments.scale
    )
    classes = _class_names(arguments.classes, detector.classes)

    results = detector.stream(batch.pictures(), threshold=arguments.threshold, classes=classes)
    if arguments.crop:
        results = _cropped(results, Crops(arguments.crop, batch.paths, classes or detector.classes))
    if drawings:
        results = _drawn(results, drawings)
    if arguments.json:
        results = _printed_as_json(results)
    elif not out:
        results = _printed(results)
    if (first := next(results, None)) is not None:  # else earlier results are worth more than none
        write(chain([first], results), detector.model)
        if written := [str(place) for place in (out, arguments.draw, arguments.crop) if place]:
            say(f"Written to {' and '.join(written)}")
    batch.finish()


def _class_names(text: str | None, known: Sequence[str]) -> list[str] | None:
    """A row of CSV, so that a name with a comma can be given in quotes."""
    if text is None:
        return None
    names = (
        [text] if text in known else next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    )
    return [name if name in known else name.strip() for name in names if name.strip()]


def _without_earlier_drawings(paths: list[Path], folder: Path) -> list[Path]:
    """`rcnn detect . --draw out` would otherwise take its own drawings for photos the second time."""
    photos = [path for path in paths if not is_drawing_in(folder, path)] or paths
    if len(photos) < len(paths):
        say(f"Earlier drawings in {folder}, left out: {len(paths) - len(photos)}")
    return photos


def _cropped(results: Iterable[Result], crops: Crops) -> Iterator[Result]:
    for found in results:
        assert found.path
        crops.write(found.path, found.frame, found.image(), found)
        yield found
    if crops.earlier:  # not deleted, since someone may have sorted them into these folders
        say(
            f"Note: {len(crops.earlier)} crops of an earlier run remain, such as {printable(min(crops.earlier))}"
        )


def _drawn(results: Iterable[Result], places: dict[Path, Path]) -> Iterator[Result]:
    for path, own in groupby(results, lambda found: found.path):
        assert path
        with drawn_video(places[path], path) if is_video(path) else nullcontext() as video:
            for found in own:
                if video:
                    video.write(np.asarray(found.draw()), found.time or 0)
                else:
                    write_drawing(places[path], found.draw())
                yield found


def _printed(results: Iterable[Result]) -> Iterator[Result]:
    for found in results:
        moment = "" if found.frame is None else f" frame {found.frame} at {found.time:.2f} s"
        counts = ", ".join(f"{count} {printable(label)}" for label, count in found.counts.items())
        total = f"{len(found)} object{'' if len(found) == 1 else 's'}"
        print(f"{printable(found.path)}{moment}: {total}{counts and f' ({counts})'}")
        for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
            print(f"  {printable(label):<14} {score:.2f}  {' '.join(f'{edge:5.0f}' for edge in box)}")
        yield found


def _printed_as_json(results: Iterable[Result]) -> Iterator[Result]:
    separator = ""
    for found in results:
        boxes, scores = found.boxes.astype(float).round(2), found.scores.astype(float).round(6)
        record = {
            "image": str(found.path),
            **_moment(found),
            "boxes": boxes.tolist(),
            "scores": scores.tolist(),
        }
        record |= {"labels": found.labels.tolist(), "counts": found.counts}
        print(separator or "[", json.dumps(record), sep="", end="")
        separator = ", "
        yield found
    print("]" if separator else "[]")


def _moment(found: Result) -> dict[str, Any]:
    return {} if found.frame is None else {"frame": found.frame, "time": found.time}


def _writer(out: Path, paths: list[Path]) -> Writer:
    """Checks the place now, and returns what writes the results to it."""
    videos = any(map(is_video, paths))
    match "" if out.is_dir() else out.suffix.lower():
        case ".json":
            check_output(out, COCO)
            return (
                partial(_write_timed_coco, out)
                if videos
                else partial(_write_coco, out, find_numbering(paths))
            )
        case ".csv":
            check_output(out, CSV)
            return partial(_write_csv, out, videos)
        case "" if videos:
            raise RcnnError(
                "VOC results have no place for a video's frames. Give --out a .csv or .json file."
            )
        case "":
            files.check_voc_folder(out)
            return lambda results, model: files.write_voc(out, *_collected(results), model.classes)
    raise RcnnError(f"--out should be a .json file, a .csv file or a folder, not {out}")


def _discard(results: Iterable[Result], model: Model) -> None:
    deque(results, maxlen=0)


def _collected(results: Iterable[Result]) -> tuple[list[str], list[Result]]:
    kept = [replace(found, pixels=None) for found in results]
    return [str(found.path) for found in kept], kept


def _write_csv(out: Path, timed: bool, results: Iterable[Result], model: Model) -> None:
    rows = ((str(found.path), (found.frame, found.time) if timed else (), found) for found in results)
    files.write_csv_rows(out, rows, timed=timed)


def _write_coco(out: Path, own: Numbering, results: Iterable[Result], model: Model) -> None:
    """The images' own set comes before the model's training set: it is what the results are scored against."""
    names, kept = _collected(results)
    image_ids = [own.image_ids[Path(name)] for name in names] if own.image_ids else []
    files.write_coco(out, names, kept, model.classes, own.category_ids or model.category_ids, image_ids)


def _write_timed_coco(out: Path, results: Iterable[Result], model: Model) -> None:
    """Each frame is an image of its own."""
    records = (
        ({"image_id": number, "file_name": str(found.path), **_moment(found)}, found)
        for number, found in enumerate(results, 1)
    )
    files.write_coco_records(out, records, model.classes, model.category_ids)
