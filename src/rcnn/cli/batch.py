"""A batch of image and video files, in which a bad file costs the others nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rcnn.data.images import find_images, has_more_frames, load_image
from rcnn.data.video import Picture, count_frames, is_video, read_frames
from rcnn.errors import RcnnError
from rcnn.parallel import available_cores, ordered_map
from rcnn.progress import progress, say


class Batch:
    def __init__(self, arguments: Sequence[str], label: str, *, videos: bool = False) -> None:
        self.paths, self.label, self.failures = find_images(arguments, videos=videos), label, 0
        self._videos = set(filter(is_video, self.paths)) if videos else set()

    def __iter__(self) -> Iterator[tuple[Path, np.ndarray]]:
        return ((picture.path, picture.pixels) for picture in self.pictures() if picture.path)

    def pictures(self) -> Iterator[Picture]:
        total = sum(count_frames(path) if path in self._videos else 1 for path in self.paths)
        for picture in progress(self._read(), self.label, total):
            if isinstance(picture, RcnnError):
                say(f"error: {picture}")
                self.failures += 1
            else:
                yield picture

    def finish(self) -> None:
        if self.failures:
            kind = "files" if self._videos else "images"
            raise RcnnError(f"{self.failures} of {len(self.paths)} {kind} could not be read")

    def _read(self) -> Iterator[Picture | RcnnError]:
        photos = ordered_map(
            _load, [path for path in self.paths if path not in self._videos], available_cores()
        )
        for path in self.paths:
            yield from _frames(path) if path in self._videos else [next(photos)]


def _frames(path: Path) -> Iterator[Picture | RcnnError]:
    try:
        yield from read_frames(path)
    except RcnnError as error:
        yield error


def _load(path: Path) -> Picture | RcnnError:
    try:
        if has_more_frames(path):
            say(f"Note: {path} has several pages or frames, and only the first is read")
        return Picture(load_image(path), path)
    except RcnnError as error:
        return error
