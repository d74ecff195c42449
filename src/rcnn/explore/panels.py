"""Pictures side by side, small enough to be kept in a notebook."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from rcnn.report.figures import FULL, styled
from rcnn.report.style import shorten

type Picture = tuple[str, np.ndarray | Image.Image]  # with its caption


@dataclass(frozen=True)
class Shown:
    """An encoded picture, which Jupyter displays."""

    kind: str
    data: bytes

    def __repr__(self) -> str:
        return f"<{self.kind} picture>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {f"image/{self.kind}": base64.b64encode(self.data).decode()}


@styled
def show(figure: Figure, kind: str = "png") -> Shown:
    file = io.BytesIO()
    figure.savefig(
        file, format=kind, dpi=100, pil_kwargs={"quality": 78, "subsampling": 0} if kind == "jpeg" else {}
    )
    return Shown(kind, file.getvalue())


@styled
def panels(pictures: Sequence[Picture], columns: int) -> Shown:
    rows = max(1, math.ceil(len(pictures) / columns))
    aspect = max((np.divide(*np.asarray(picture).shape[:2]) for _, picture in pictures), default=0.1)
    caption_lines = max((caption.count("\n") + 1 for caption, _ in pictures), default=1)
    figure = Figure(
        (FULL, rows * (FULL / columns * aspect + 0.1 + 0.17 * caption_lines)), layout="constrained"
    )
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, (caption, picture) in zip(grid, pictures, strict=False):
        axes.imshow(picture)
        axes.set_title("\n".join(shorten(line, 140 // columns) for line in caption.split("\n")), size=9)
    return show(figure, "jpeg")
