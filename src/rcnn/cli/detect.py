"""`rcnn detect`"""

from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from rcnn.boxes import Detections
from rcnn.cli.batch import Batch
from rcnn.cli.printing import print_json, printable
from rcnn.errors import RcnnError
from rcnn.evaluation.coco_numbering import Numbering, find_numbering
from rcnn.evaluation.detection_files import check_voc_folder, write_coco, write_csv, write_voc
from rcnn.outputs import COCO, CSV, check_output
from rcnn.progress import say
from rcnn.report.drawing import draw_detections
from rcnn.report.drawing_files import is_drawing_in, place_drawings, write_drawing
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.model import Model


def run(arguments: Namespace) -> None:
    batch, out = Batch(arguments.images, "Detecting"), arguments.out
    drawings = {}
    if arguments.draw:
        batch.paths = _without_earlier_drawings(batch.paths, arguments.draw)
        drawings = place_drawings(batch.paths, arguments.draw)
    write = _writer(out, batch.paths) if out else None

    detector = Detector.load(
        arguments.model, device=arguments.device, precision=arguments.precision, scale=arguments.scale
    )
    waiting: deque[tuple[Path, np.ndarray]] = deque()  # itertools.tee would hold dozens of photos

    def remembered() -> Iterator[np.ndarray]:
        for image in batch:
            waiting.append(image)
            yield image[1]

    names, results = [], []
    for found in detector.stream(remembered(), threshold=arguments.threshold):
        path, pixels = waiting.popleft()
        names.append(str(path))
        results.append(found)
        if drawings:
            write_drawing(drawings[path], draw_detections(pixels, found))
        if not (arguments.json or out):
            _print(path, found)
    if write and results:
        write(names, results, detector.model)
    if arguments.json:
        print_json([{"image": name, **_columns(found)} for name, found in zip(names, results, strict=True)])
    if written := [str(place) for place in (out, arguments.draw) if place and results]:
        say(f"Written to {' and '.join(written)}")
    batch.finish()


def _without_earlier_drawings(paths: list[Path], folder: Path) -> list[Path]:
    """`rcnn detect . --draw out` would otherwise take its own drawings for photos the second time."""
    photos = [path for path in paths if not is_drawing_in(folder, path)] or paths
    if len(photos) < len(paths):
        say(f"Earlier drawings in {folder}, left out: {len(paths) - len(photos)}")
    return photos


def _print(path: Path, found: Detections) -> None:
    print(f"{printable(path)}: {len(found)} object{'' if len(found) == 1 else 's'}")
    for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
        print(f"  {printable(label):<14} {score:.2f}  {' '.join(f'{edge:5.0f}' for edge in box)}")


def _columns(found: Detections) -> dict[str, list]:
    boxes, scores = found.boxes.astype(float).round(2), found.scores.astype(float).round(6)
    return {"boxes": boxes.tolist(), "scores": scores.tolist(), "labels": found.labels.tolist()}


def _writer(out: Path, paths: list[Path]) -> Callable[[list[str], list[Detections], Model], None]:
    """Checks the place now, and returns what writes the results to it."""
    match "" if out.is_dir() else out.suffix.lower():
        case ".json":
            check_output(out, COCO)
            return partial(_write_coco, out, find_numbering(paths))
        case ".csv":
            check_output(out, CSV)
            return lambda names, results, model: write_csv(out, names, results)
        case "":
            check_voc_folder(out)
            return lambda names, results, model: write_voc(out, names, results, model.classes)
    raise RcnnError(f"--out should be a .json file, a .csv file or a folder, not {out}")


def _write_coco(out: Path, own: Numbering, names: list[str], results: list[Detections], model: Model) -> None:
    """The images' own set comes before the model's training set: it is what the results are scored against."""
    image_ids = [own.image_ids[Path(name)] for name in names] if own.image_ids else []
    write_coco(out, names, results, model.classes, own.category_ids or model.category_ids, image_ids)
