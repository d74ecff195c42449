"""`rcnn detect`"""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rcnn.boxes import Detections
from rcnn.cli.batch import Batch
from rcnn.cli.tables import print_json, printable
from rcnn.errors import RcnnError
from rcnn.evaluation.detection_files import write_coco, write_csv, write_voc
from rcnn.progress import say
from rcnn.report.drawing import draw_detections
lazy from rcnn.detector.detector import Detector


def run(arguments: Namespace) -> None:
    batch, out = Batch(arguments.images, "Detecting"), arguments.out
    drawings = _drawings(batch.paths, arguments.draw) if arguments.draw else {}
    if out and out.suffix.lower() not in (".json", ".csv", "") and not out.is_dir():
        raise RcnnError(f"--out should be a .json file, a .csv file or a folder, not {out}")

    detector = Detector.load(arguments.model, device=arguments.device, precision=arguments.precision)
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
            drawings[path].parent.mkdir(parents=True, exist_ok=True)
            draw_detections(pixels, found).save(drawings[path], quality=92)
        if not (arguments.json or out):
            _print(path, found)
    if out and results:
        _write(out, names, results, detector.classes)
    if arguments.json:
        print_json([{"image": name, **_columns(found)} for name, found in zip(names, results, strict=True)])
    if written := [str(place) for place in (out, arguments.draw) if place and results]:
        say(f"Written to {' and '.join(written)}")
    batch.finish()


def _drawings(paths: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each drawing goes. Subfolders are kept, so that images with the same name stay apart."""
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their own names)
    common = os.path.commonpath([path.parent for path in absolute])
    drawings = {}
    for path, whole in zip(paths, absolute, strict=True):
        added = "" if path.suffix.lower() in (".jpg", ".jpeg", ".png") else ".png"
        drawings[path] = folder / f"{whole.relative_to(common)}{added}"
    if {path.resolve() for path in paths} & {drawing.resolve() for drawing in drawings.values()}:
        raise RcnnError(
            f"Drawing into {folder} would overwrite the images themselves. Choose another folder."
        )
    return drawings


def _print(path: Path, found: Detections) -> None:
    print(f"{printable(path)}: {len(found)} object{'' if len(found) == 1 else 's'}")
    for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
        print(f"  {printable(label):<14} {score:.2f}  {' '.join(f'{edge:5.0f}' for edge in box)}")


def _columns(found: Detections) -> dict[str, list]:
    boxes, scores = found.boxes.astype(float).round(2), found.scores.astype(float).round(6)
    return {"boxes": boxes.tolist(), "scores": scores.tolist(), "labels": found.labels.tolist()}


def _write(out: Path, names: list[str], results: list[Detections], classes: Sequence[str]) -> None:
    if out.suffix.lower() == ".json":
        write_coco(out, names, results, classes)
    elif out.suffix.lower() == ".csv":
        write_csv(out, names, results)
    else:
        write_voc(out, names, results, classes)
