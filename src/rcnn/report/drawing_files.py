"""Drawings of a batch of photos, as files in one folder."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from rcnn.errors import RcnnError
from rcnn.outputs import DRAWINGS, PNG, check_output, is_drawing, write_output


def is_drawing_in(folder: Path, path: Path) -> bool:
    return path.parent.resolve().is_relative_to(folder.resolve()) and is_drawing(path)


def place_drawings(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each photo's drawing goes, checked. Subfolders are kept, so that namesakes stay apart."""
    absolute = [Path(os.path.abspath(photo)) for photo in photos]  # noqa: PTH100 (links keep their own names)
    common = os.path.commonpath([path.parent for path in absolute])
    places: dict[Path, Path] = {}
    sources: dict[Path, Path] = {}
    for photo, whole in zip(photos, absolute, strict=True):
        added = "" if photo.suffix.lower() in DRAWINGS else ".png"
        places[photo] = place = folder / f"{whole.relative_to(common)}{added}"
        if sources.setdefault(place, whole) != whole:
            raise RcnnError(f"{sources[place]} and {whole} would both be drawn to {place}. Rename one.")
    if {photo.resolve() for photo in photos} & {place.resolve() for place in places.values()}:
        raise RcnnError(
            f"Drawing into {folder} would overwrite the images themselves. Choose another folder."
        )
    for place in places.values():
        check_output(place, DRAWINGS[place.suffix.lower()])
    return places


def write_drawing(path: Path, drawing: Image.Image) -> None:
    kind, file = DRAWINGS[path.suffix.lower()], io.BytesIO()
    drawing.save(file, "PNG" if kind is PNG else "JPEG", quality=92)
    write_output(path, file.getvalue(), kind)
