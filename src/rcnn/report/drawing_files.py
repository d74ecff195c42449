"""Drawings of a batch of photos and videos, as files in one folder."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from PIL import Image

from rcnn.data.video import VideoWriter, is_video
from rcnn.errors import RcnnError
from rcnn.outputs import DRAWINGS, MP4, PNG, check_output, is_drawing, output_draft, write_output


def is_drawing_in(folder: Path, path: Path) -> bool:
    return path.parent.resolve().is_relative_to(folder.resolve()) and is_drawing(path)


def relative_names(photos: Sequence[Path]) -> dict[Path, Path]:
    """Each from the folder that holds them all. Subfolders are kept, so that namesakes stay apart."""
    absolute = {photo: Path(os.path.abspath(photo)) for photo in photos}  # noqa: PTH100 (links keep their names)
    common = os.path.commonpath([path.parent for path in absolute.values()])
    return {photo: whole.relative_to(common) for photo, whole in absolute.items()}


def place_drawings(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each photo's or video's drawing goes, checked."""
    places: dict[Path, Path] = {}
    sources: dict[Path, Path] = {}
    names = relative_names(photos)
    for photo, name in names.items():
        added = "" if photo.suffix.lower() in DRAWINGS else ".mp4" if is_video(photo) else ".png"
        places[photo] = place = folder / f"{name}{added}"
        if names[sources.setdefault(place, photo)] != name:
            raise RcnnError(f"{sources[place]} and {photo} would both be drawn to {place}. Rename one.")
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


@contextmanager
def drawn_video(path: Path, source: Path) -> Iterator[VideoWriter]:
    with output_draft(path, MP4) as draft, closing(VideoWriter(draft, source)) as video:
        yield video
