"""Boxes and labels on a photo."""

import math
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from rcnn.boxes import Detections, clip, pairwise_intersection, pairwise_iou
from rcnn.data.dataset import Sample
from rcnn.report.style import GREY, INK, PALETTE, shorten

# A picture whose longer side is below this is enlarged, or one label would cover it.
MIN_SIDE = 256
MIN_FONT_SIZE = 13
MAX_NAME_LENGTH = 22


def draw_detections(
    pixels: np.ndarray | Image.Image,
    detections: Detections,
    truth: Sample | None = None,
    *,
    colours: Sequence[str] | None = None,
    font_size: int | None = None,
) -> Image.Image:
    """A copy of the RGB picture with every given detection on it, coloured by class or by `colours`.

    The objects of `truth` are dashed (grey if difficult), and named unless a detection names them already.
    Labels never overlap: the best detections choose first, and a label with no room at its box is left out.
    """
    photo = pixels.convert("RGB") if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    zoom = math.ceil(MIN_SIDE / max(photo.size))
    photo = photo.resize((photo.width * zoom, photo.height * zoom))
    font = _font(font_size or max(MIN_FONT_SIZE, round(math.sqrt(photo.width * photo.height) / 34)))
    line = round(font.size / 7)

    def placed(boxes: np.ndarray) -> list[list[int]]:
        return clip(boxes * float(zoom), *photo.size).round().astype(int).tolist()

    names = detections.labels.tolist()
    colours = class_colours(names) if colours is None else colours
    texts = [
        f"{shorten(name, MAX_NAME_LENGTH)} {score:z.2f}"
        for name, score in zip(names, detections.scores, strict=True)
    ]
    found = list(zip(placed(detections.boxes), colours, texts, strict=True))
    objects = []
    if truth is not None:
        named = (pairwise_iou(truth.boxes, detections.boxes) >= 0.5) & (
            truth.labels[:, None] == detections.labels
        )
        for i, box in enumerate(placed(truth.boxes)):
            text = "" if named[i].any() else shorten(truth.labels[i], MAX_NAME_LENGTH)
            objects.append((box, GREY if truth.difficult[i] else "white", text))

    # A strip too thin for its labels gets a margin.
    labels = [(box, colour, text, _label_size(text, font)) for box, colour, text in found + objects if text]
    width, height = np.max([photo.size, *(size for *_, size in labels)], axis=0).tolist()
    canvas = Image.new("RGB", (width, height), INK)
    canvas.paste(photo)
    draw = ImageDraw.Draw(canvas)
    for box, colour, _ in objects:
        _dashed_rectangle(draw, box, colour, line)
    for (x1, y1, x2, y2), colour, _ in reversed(found):
        draw.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=line + 1)
    places = place_labels([box for box, *_ in labels], [size for *_, size in labels], canvas.size)
    for (_, colour, text, _), place in zip(labels, places, strict=True):
        if place is not None:
            x1, y1, x2, y2 = place
            draw.rectangle((x1, y1, x2 - 1, y2 - 1), fill=colour)
            ink = "black" if ImageColor.getcolor(colour, "L") > 100 else "white"  # type: ignore[operator]
            draw.text(((x1 + x2) / 2, (y1 + y2) / 2), text, ink, font, anchor="mm")
    return canvas


def class_colours(names: Sequence[str]) -> list[str]:
    """A class keeps its colour from picture to picture, except to stay apart from another in the same one."""
    chosen: dict[str, str] = {}
    for name in sorted(set(names)):
        start = zlib.crc32(name.encode()) % len(PALETTE)
        choices = PALETTE[start:] + PALETTE[:start]
        chosen[name] = min(choices, key=list(chosen.values()).count)
    return [chosen[name] for name in names]


def place_labels(
    boxes: Sequence[Sequence[int]], sizes: Sequence[tuple[int, int]], canvas: tuple[int, int]
) -> list[list[int] | None]:
    """For each box in turn, a free rectangle of its label's size along its outline, or None."""
    taken = np.zeros((0, 4), int)
    places: list[list[int] | None] = []
    for (x1, y1, x2, y2), (width, height) in zip(boxes, sizes, strict=True):
        corners = [(x, y) for y in (y1 - height, y1, y2, y2 - height) for x in (x1, x2 - width)]
        corners += [(x, y) for x in (x1, x2 - width, x2, x1 - width) for y in range(y1, y2, height)]
        start = np.clip(corners, 0, (canvas[0] - width, canvas[1] - height))
        options = np.hstack([start, np.add(start, (width, height))])
        hidden = pairwise_intersection(options, np.array([(x1, y1, x2, y2)]))[:, 0]
        hides_its_box = hidden > (x2 - x1) * (y2 - y1) / 3
        options = options[np.argsort(hides_its_box, kind="stable")]
        free = options[~pairwise_intersection(options, taken).any(axis=1)]
        taken = np.vstack([taken, free[:1]])
        places.append(free[0].tolist() if len(free) else None)
    return places


def _label_size(text: str, font: ImageFont.FreeTypeFont) -> tuple[int, int]:
    return math.ceil(font.getlength(text) + font.size / 2), round(1.35 * font.size)


def _dashed_rectangle(draw: ImageDraw.ImageDraw, box: Sequence[int], colour: str, line: int) -> None:
    """Light dashes on a dark line, which shows on any background."""
    x1, y1, x2, y2 = box[0], box[1], max(box[0], box[2] - 1), max(box[1], box[3] - 1)
    draw.rectangle((x1, y1, x2, y2), outline=INK, width=line)
    dash = 3 * line
    for x in range(x1, x2 + 1, 5 * line):
        for y in (y1, y2 - line + 1):
            draw.rectangle((x, y, min(x + dash, x2), y + line - 1), fill=colour)
    for y in range(y1, y2 + 1, 5 * line):
        for x in (x1, x2 - line + 1):
            draw.rectangle((x, y, x + line - 1, min(y + dash, y2)), fill=colour)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans, found without a slow import. Pillow's own font has no Cyrillic."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
