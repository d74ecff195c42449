"""A batch of image files, in which a bad file costs the others nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rcnn.data.images import find_images, has_more_frames, load_image
from rcnn.errors import RcnnError
from rcnn.parallel import available_cores, ordered_map
from rcnn.progress import progress, say


class Batch:
    def __init__(self, arguments: Sequence[str], label: str) -> None:
        self.paths, self.label, self.failures = find_images(arguments), label, 0

    def __iter__(self) -> Iterator[tuple[Path, np.ndarray]]:
        loaded = zip(self.paths, ordered_map(_load, self.paths, available_cores()), strict=True)
        for path, pixels in progress(loaded, self.label, len(self.paths)):
            if isinstance(pixels, RcnnError):
                say(f"error: {pixels}")
                self.failures += 1
            else:
                yield path, pixels

    def finish(self) -> None:
        if self.failures:
            raise RcnnError(f"{self.failures} of {len(self.paths)} images could not be read")


def _load(path: Path) -> np.ndarray | RcnnError:
    try:
        if has_more_frames(path):
            say(f"Note: {path} has several pages or frames, and only the first is read")
        return load_image(path)
    except RcnnError as error:
        return error
