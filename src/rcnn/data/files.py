"""Which files of a folder belong to its dataset.

The readers see these files and no others, so a hash of them says whether the dataset has changed.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from rcnn.errors import RcnnError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"}
)
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages"})

_TEXT_SUFFIXES = frozenset({".xml", ".txt", ".names", ".labels"})
_CLUTTER = frozenset({"__MACOSX", "__pycache__", "SegmentationClass", "SegmentationObject"})
_VOC_RESULTS = re.compile(r"comp\d_det_")
_COCO_NAME = re.compile(r"_annotations|instances_|(annotations|train|val|valid|test)\.json")

# Models, metrics and settings are JSON and YAML too. A dataset's own show what they are near the top.
_YAML_SIGN = re.compile(rb'(?<!\w)names"?\s*:')
_SIGNS = {
    ".json": re.compile(rb'"(images|annotations|categories)"\s*:\s*\['),
    ".yaml": _YAML_SIGN,
    ".yml": _YAML_SIGN,
}
_SIGN_BYTES = 1 << 16


def suffix(name: str) -> str:
    """The extension in lower case. Several times quicker than building a Path, which large sets notice."""
    stem, dot, extension = name.rpartition("/")[2].rpartition(".")
    return (dot + extension).lower() if stem else ""


def is_image(name: str) -> bool:
    return suffix(name) in IMAGE_SUFFIXES


def visible_files(folder: Path) -> list[str]:
    """Sorted relative paths of all files below `folder`, without hidden ones and archivers' clutter."""
    try:
        return sorted(_walk(str(folder), "", frozenset()))
    except OSError as error:
        raise RcnnError(f"Cannot list {error.filename}: {error.strerror}") from None


def dataset_files(folder: Path | str) -> list[str]:
    """Sorted relative paths, with forward slashes, of every file that can affect how `folder` is read."""
    root = Path(folder)
    if not root.is_dir():
        problem = "is a file; give the folder that holds the dataset" if root.is_file() else "does not exist"
        raise RcnnError(f"The dataset {root} {problem}")
    files = visible_files(root)
    annotations = [name for name in files if _is_annotation(root, name)]
    outputs = _output_folders(files, annotations)
    return sorted(annotations + [name for name in files if is_image(name) and not name.startswith(outputs)])


def _walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in ancestors:  # linked folders are followed, but not round in a circle
        return
    with os.scandir(folder) as entries:
        visible = [
            entry for entry in entries if not entry.name.startswith(".") and entry.name not in _CLUTTER
        ]
    for entry in visible:
        if entry.is_file():
            yield prefix + entry.name
        elif entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})


def _is_annotation(root: Path, name: str) -> bool:
    kind, base = suffix(name), name.rpartition("/")[2]
    if kind not in _SIGNS:
        return kind in _TEXT_SUFFIXES and not _VOC_RESULTS.match(base)
    if _COCO_NAME.match(base):  # kept even when damaged, so that the reader reports it
        return True
    try:
        with (root / name).open("rb") as file:
            return bool(_SIGNS[kind].search(file.read(_SIGN_BYTES).replace(b"\0", b"")))
    except OSError as error:
        raise RcnnError(f"Cannot read {root / name}: {error.strerror}") from None


def _output_folders(files: list[str], annotations: list[str]) -> tuple[str, ...]:
    """Folders that hold a model or a report and no annotations: their pictures are figures, not data."""
    folders = {name.rpartition("/")[0] for name in files if suffix(name) in (".safetensors", ".html")}
    return tuple(
        f"{folder}/"
        for folder in folders
        if folder
        and IMAGE_FOLDERS.isdisjoint(folder.lower().split("/"))
        and not any(name.startswith(f"{folder}/") for name in annotations)
    )
