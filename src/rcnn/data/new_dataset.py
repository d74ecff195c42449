"""A new folder that holds copies of images, and their labels."""

import os
import shutil
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

from rcnn.data.files import is_image
from rcnn.data.layout import fold
from rcnn.data.writing import Labels, Writer
from rcnn.data.yolo import CLASS_FILES
from rcnn.errors import RcnnError


def check_new_folder(folder: Path) -> None:
    """Even our own earlier labels stay: a person may have corrected them since."""
    nearest = next(
        path for path in [folder, *folder.absolute().parents] if path.exists(follow_symlinks=False)
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise RcnnError(f"Cannot write {folder}: {nearest} is not a writable folder")
    if any(not path.name.startswith(".") for path in folder.glob("*")):
        raise RcnnError(f"{folder} is not empty, and labels are never replaced. Name a new folder.")


def distinct_names(paths: Sequence[Path]) -> dict[Path, str]:
    """For one folder of images. Label files are named after them, so `a.jpg` and `A.png` would clash."""
    stems = {path: _plain(path.stem if is_image(path.name) else path.name) for path in paths}
    wanted, taken, names = set(map(fold, stems.values())), set(CLASS_FILES), {}
    for path, stem in stems.items():
        numbered = (name for number in count(2) if fold(name := f"{stem}-{number}") not in wanted)
        free = next(name for name in chain([stem], numbered) if fold(name) not in taken)
        taken.add(fold(free))
        names[path] = free + (path.suffix if is_image(path.name) else ".png")
    return names


def _plain(stem: str) -> str:
    """One that is not hidden, and that a list with a name on each line can hold."""
    letters = (letter if letter.isprintable() and letter != "\\" else "_" for letter in stem)
    return "".join(letters).lstrip(". ").rstrip() or "image"


def write_dataset(folder: Path, labels: Labels, writer: Writer) -> None:
    """It is made in a hidden folder, so that a failure leaves nothing that could pass for a dataset."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as hidden:
        draft = Path(hidden)
        (draft / writer.images).mkdir(parents=True)
        for sample in labels.samples:
            shutil.copyfile(str(sample.path), draft / writer.images / sample.id)
        for name, data in writer.files(labels).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        check_new_folder(folder)
        for part in list(draft.iterdir()):
            part.move_into(folder)
