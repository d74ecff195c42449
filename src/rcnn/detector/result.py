"""What `Detector` returns for an image."""

import io
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
lazy import pandas as pd

from rcnn.boxes import Detections
from rcnn.data.images import load_image
from rcnn.data.video import read_frames
from rcnn.errors import RcnnError
lazy from rcnn.report.drawing import class_colours, draw_detections

NOTEBOOK_SIDE = 1280  # a notebook stores what it shows


@dataclass(frozen=True, kw_only=True)
class Result(Detections):
    """The objects in one photo or frame, best first."""

    classes: tuple[str, ...] = field(repr=False)  # all of the model's
    size: tuple[int, int]  # width and height of the upright image
    path: Path | None = None
    frame: int | None = None  # of a video, from 0
    time: float | None = None  # seconds after its first frame
    # None where `path` can give them again, so that a list of results stays small.
    pixels: np.ndarray | None = field(default=None, repr=False)

    @property
    def class_ids(self) -> np.ndarray:
        """(N,) each label's place in `classes`."""
        return np.array([self.classes.index(label) for label in self.labels.tolist()], np.int64)

    @property
    def counts(self) -> dict[str, int]:
        """The number of objects of each class that was found, the commonest first."""
        return dict(Counter(self.labels.tolist()).most_common())

    def image(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB, which the boxes refer to."""
        if self.pixels is not None:
            return self.pixels
        assert self.path is not None
        if self.frame is None:
            pixels = load_image(self.path)
        else:
            pixels = next(
                (each.pixels for each in islice(read_frames(self.path), self.frame, None)), np.empty(0)
            )
        if pixels.shape[1::-1] != self.size:
            raise RcnnError(f"{self.path} has changed since its objects were found")
        return pixels

    def draw(self) -> Image.Image:
        """A copy of the image with the boxes on it."""
        # In a video, a class must not change its colour when another comes into view.
        colours = None if self.frame is None else [class_colours([name])[0] for name in self.labels.tolist()]
        return draw_detections(self.image(), self, colours=colours)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each object, with the columns of the CSV file and `class_id`."""
        moment = {} if self.frame is None else {"frame": self.frame, "time": self.time}
        return pd.DataFrame(
            {"image": self.path and str(self.path), **moment}
            | {"class": self.labels, "class_id": self.class_ids, "score": self.scores}
            | dict(zip(("x1", "y1", "x2", "y2"), self.boxes.T, strict=True))
        )

    def to_supervision(self) -> Any:
        """A `supervision.Detections`, for that package's trackers, zones and annotators."""
        try:
            import supervision
        except ImportError:
            raise RcnnError("This needs the package supervision: pip install supervision") from None
        return supervision.Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.class_ids,
            data={"class_name": self.labels.copy()},
        )

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        drawing, file = self.draw(), io.BytesIO()
        drawing.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        drawing.save(file, "JPEG", quality=90)
        return file.getvalue()
