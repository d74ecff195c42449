"""Which files of a folder belong to its dataset.

The readers see these files and no others, so a hash of them says whether the dataset has changed.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rcnn.errors import RcnnError
from rcnn.outputs import is_drawing

# Pillow cannot read these. They count as images, so that the user is told to convert them.
_TO_CONVERT = frozenset({".heic", ".heif", ".hif", ".jxl"})
IMAGE_SUFFIXES = _TO_CONVERT.union(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"}
)
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
TABLE_SUFFIXES = (".csv", ".tsv")

_TEXT_SUFFIXES = frozenset({".xml", ".txt", ".names", ".labels"})
_CLUTTER = frozenset({"__MACOSX", "__pycache__", "SegmentationClass", "SegmentationObject"})
_VOC_RESULTS = re.compile(r"comp\d_det_")
_COCO_NAME = re.compile(r"_annotations|instances_|(annotations|train|val|valid|test)\.json")

# Models, metrics and settings are JSON, YAML and CSV too. A dataset's own show what they are near the top.
_YAML_SIGN = re.compile(rb'(?<!\w)names"?\s*:')
_BOX_HEADER = rb"\bx[_ ]?min\b|\bx1\b"
_RETINANET_ROW = rb'\.[a-z]{3,4}"? *([,;\t] *("[-+e\d.,]*"|[-+e\d.]+(,\d+)?)? *){4}[,;\t]'
_CSV_SIGN = re.compile(_BOX_HEADER + b"|" + _RETINANET_ROW, re.IGNORECASE)
_SCORE_COLUMN = re.compile(rb'[^\r\n]*(?<![^,;\t" \xbf])(score|conf|confidence)"? *[,;\t\r\n]', re.IGNORECASE)
_SIGNS = {
    ".json": re.compile(rb'"(images|annotations|categories|shapes)"\s*:\s*\[|"imageData"'),
    **dict.fromkeys(TABLE_SUFFIXES, _CSV_SIGN),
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


def beginning(path: Path) -> bytes:
    """Enough of a text file to tell its format by, in whichever encoding it is."""
    try:
        with path.open("rb") as file:
            return file.read(_SIGN_BYTES).replace(b"\0", b"")
    except OSError as error:
        raise RcnnError(f"Cannot read {path}: {error.strerror}") from None


def holds_scores(table: bytes) -> bool:
    """Whether the first row of a CSV file shows it to be detections."""
    return bool(_SCORE_COLUMN.match(table))


def visible_files(folder: Path) -> list[str]:
    """Sorted relative paths of all files below `folder`, without hidden ones and archivers' clutter."""
    return list_folder(folder)[0]


def list_folder(folder: Path) -> tuple[list[str], list[str]]:
    """The visible files, and the links that lead nowhere but by their names stood for images, labels or folders."""
    try:
        found = sorted(_walk(str(folder), "", frozenset()))
    except OSError as error:
        raise RcnnError(f"Cannot list {error.filename}: {error.strerror}") from None
    wanted = {"", *IMAGE_SUFFIXES, *_TEXT_SUFFIXES, *_SIGNS}
    lost = [name for name, exists in found if not exists and suffix(name) in wanted]
    return [name for name, exists in found if exists], lost


def dataset_files(folder: Path | str) -> list[str]:
    """Sorted relative paths, with forward slashes, of every file that can affect how `folder` is read."""
    root = Path(folder)
    if not root.is_dir():
        problem = "is a file; give the folder that holds the dataset" if root.is_file() else "does not exist"
        raise RcnnError(f"The dataset {root} {problem}")
    files, lost = list_folder(root)
    if lost:
        raise RcnnError(
            f"{root} has links that lead nowhere ({len(lost):,}): {', '.join(lost[:10])}. "
            "Restore what they point to, or remove them."
        )
    annotations = [name for name in files if _is_annotation(root, name)]
    outputs = _output_folders(files, annotations)
    images = [name for name in files if is_image(name) and not name.startswith(outputs)]
    return sorted(annotations + _without_converted(_without_drawings(root, images)))


def _without_drawings(root: Path, images: list[str]) -> list[str]:
    """They would pass for images without objects. Each is named after its photo, so only namesakes are opened."""
    photos = [name.rpartition("/")[2].removesuffix(".png") for name in images]
    uses = Counter(photos)
    return [
        name
        for name, photo in zip(images, photos, strict=True)
        if uses[photo] == 1 or not is_drawing(root / name)
    ]


def _without_converted(images: list[str]) -> list[str]:
    """Once `a.heic` has been converted to `a.jpg`, the latter is the image."""
    readable = {name.rpartition(".")[0] for name in images if suffix(name) not in _TO_CONVERT}
    return [
        name for name in images if suffix(name) not in _TO_CONVERT or name.rpartition(".")[0] not in readable
    ]


def _walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[tuple[str, bool]]:
    real = os.path.realpath(folder)
    if real in ancestors:  # linked folders are followed, but not round in a circle
        return
    with os.scandir(folder) as entries:
        visible = [
            entry for entry in entries if not entry.name.startswith(".") and entry.name not in _CLUTTER
        ]
    for entry in visible:
        if entry.is_symlink() and not Path(entry).exists():
            yield prefix + entry.name, False
        elif entry.is_file():
            yield prefix + entry.name, True
        elif entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", ancestors | {real})


def _is_annotation(root: Path, name: str) -> bool:
    kind, base = suffix(name), name.rpartition("/")[2]
    if kind not in _SIGNS:
        return kind in _TEXT_SUFFIXES and not _VOC_RESULTS.match(base)
    if _COCO_NAME.match(base):  # kept even when damaged, so that the reader reports it
        return True
    text = beginning(root / name)
    return bool(_SIGNS[kind].search(text)) and not (kind in TABLE_SUFFIXES and holds_scores(text))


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
