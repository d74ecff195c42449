"""What to tell someone whose folder holds no annotations that we read."""

from pathlib import Path

from rcnn.data.entries import counted
from rcnn.data.files import TABLE_SUFFIXES, beginning, holds_scores, suffix, visible_files
from rcnn.errors import RcnnError

# Words that only one tool's files have, with what to do about them.
_BY_WORD = {
    b"shape_attributes": "VGG Image Annotator (VIA) files; export them as COCO",
    b'"from_name"': "Label Studio's own JSON; export the project as COCO or YOLO",
    b'"coordinates"': "Create ML files; export the set as COCO, VOC or YOLO",
    b'"classTitle"': "Supervisely files; export the set as COCO, VOC or YOLO",
}
_BY_SUFFIX = {
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"), "Archives; unpack them"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "Spreadsheets; save them as CSV in UTF-8"),
}
_MAY_BE_LABELS = {
    *(".json", ".jsonl", ".ndjson", ".geojson", ".manifest", ".xml", ".txt", *TABLE_SUFFIXES),
    *(".tfrecord", ".record", ".mat", ".parquet"),
}


def no_annotations(root: Path, images: int) -> RcnnError:
    found: dict[str, list[str]] = {}
    for name in visible_files(root):
        if kind := _kind(root / name):
            found.setdefault(kind, []).append(name)
    return RcnnError(
        f"Found {images:,} images and no annotations that can be read in {root}. The formats are PASCAL VOC, "
        "COCO, YOLO, LabelMe, CVAT for images, and CSV with the columns filename, class, xmin, ymin, xmax, ymax."
        + "".join(f"\n  {counted(kind, names)}" for kind, names in found.items())
    )


def _kind(path: Path) -> str | None:
    extension = suffix(path.name)
    if extension not in _MAY_BE_LABELS:
        return _BY_SUFFIX.get(extension)
    text = beginning(path)
    if extension in TABLE_SUFFIXES and holds_scores(text):
        return "Predictions, since they have scores; remove that column to use them as labels"
    other = "Files that are empty or in another format; if they are labels, export them in one of these"
    return next((kind for word, kind in _BY_WORD.items() if word in text), other)
