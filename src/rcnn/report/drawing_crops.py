"""A picture of each object that was found, in a folder for each class."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from rcnn.boxes import Detections
from rcnn.data.video import is_video
from rcnn.evaluation.detection_files import file_names
from rcnn.outputs import DRAWINGS, JPEG, check_output
from rcnn.report.drawing_files import relative_names, write_drawing

_CROP = re.compile(r"(.+?)(_[0-9]+){1,2}\.(jpg|png)")


class Crops:
    """`FOLDER/CLASS/PHOTO_1.jpg`, and so on, best first. A video's have the frame's number too."""

    def __init__(self, folder: Path, sources: Sequence[Path], classes: Sequence[str]) -> None:
        self._names = relative_names(sources)
        self._folders = {label: folder / name for label, name in file_names(classes).items()}
        names = set(map(str, self._names.values()))
        self.earlier: set[Path] = set()  # crops of these images that this run has not written again
        for own in self._folders.values():
            check_output(own / "_", JPEG)
            for path in own.rglob("*"):
                if (match := _CROP.fullmatch(str(path.relative_to(own)))) and match[1] in names:
                    check_output(path, DRAWINGS[path.suffix])
                    self.earlier.add(path)

    def write(self, source: Path, frame: int | None, pixels: np.ndarray, found: Detections) -> None:
        name = f"{self._names[source]}{'' if frame is None else f'_{frame:06d}'}"
        suffix = "jpg" if is_video(source) or DRAWINGS.get(source.suffix.lower()) is JPEG else "png"
        # Outwards, so that the smallest box has a pixel.
        starts, ends = np.floor(found.boxes[:, :2]).astype(int), np.ceil(found.boxes[:, 2:]).astype(int)
        for number, (label, (x1, y1), (x2, y2)) in enumerate(zip(found.labels, starts, ends, strict=True), 1):
            path = self._folders[label] / f"{name}_{number}.{suffix}"
            write_drawing(path, Image.fromarray(pixels[y1:y2, x1:x2]))
            self.earlier.discard(path)
