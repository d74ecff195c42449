"""Drawings of a batch of photos, as files in one folder."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from rcnn.errors import RcnnError
from rcnn.outputs import JPEG, PNG, check_output, write_output

_KINDS = {".jpg": JPEG, ".jpeg": JPEG, ".png": PNG}


def is_drawing_in(folder: Path, path: Path) -> bool:
    kind = _KINDS.get(path.suffix.lower())
    inside = path.parent.resolve().is_relative_to(folder.resolve())
    return kind is not None and inside and path.is_file() and kind.recognises(path)


def place_drawings(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each photo's drawing goes, checked. Subfolders are kept, so that namesakes stay apart."""
    absolute = [Path(os.path.abspath(photo)) for photo in photos]  # noqa: PTH100 (links keep their own names)
    common = os.path.commonpath([path.parent for path in absolute])
    places: dict[Path, Path] = {}
    sources: dict[Path, Path] = {}
    for photo, whole in zip(photos, absolute, strict=True):
        added = "" if photo.suffix.lower() in _KINDS else ".png"
        places[photo] = place = folder / f"{whole.relative_to(common)}{added}"
        if sources.setdefault(place, whole) != whole:
            raise RcnnError(f"{sources[place]} and {whole} would both be drawn to {place}. Rename one.")
    if {photo.resolve() for photo in photos} & {place.resolve() for place in places.values()}:
        raise RcnnError(
            f"Drawing into {folder} would overwrite the images themselves. Choose another folder."
        )
    for place in places.values():
        check_output(place, _KINDS[place.suffix.lower()])
    return places


def write_drawing(path: Path, drawing: Image.Image) -> None:
    kind, file = _KINDS[path.suffix.lower()], io.BytesIO()
    drawing.save(file, "PNG" if kind is PNG else "JPEG", quality=92)
    write_output(path, file.getvalue(), kind)
