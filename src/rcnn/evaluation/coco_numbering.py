"""The ids that a COCO set gives to images which were named by their paths."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from rcnn.data.coco import read_coco
from rcnn.data.files import IMAGE_FOLDERS
from rcnn.data.layout import folder_split, split_in
from rcnn.progress import say


@dataclass(frozen=True)
class Numbering:
    image_ids: dict[Path, int | str] = field(default_factory=dict)  # for every image, or for none
    category_ids: dict[str, int] = field(default_factory=dict)


def find_numbering(images: Sequence[Path]) -> Numbering:
    """From the COCO files that list these images. An image that they leave out gets an id that they do not use."""
    absolute = [Path(os.path.abspath(image)) for image in images]  # noqa: PTH100 (a link belongs where it lies)
    nearby = _json_files_near({image.parent for image in absolute})
    root = Path(os.path.commonpath([path.parent for path in (*absolute, *nearby)]))
    names = [image.relative_to(root).as_posix() for image in absolute]
    splits = set(map(folder_split, names))
    files = [
        file.relative_to(root).as_posix()
        for file in nearby
        if None in splits or split_in(file.stem, anywhere=True) in {None, "trainval", *splits}
    ]
    reading = read_coco(root, [*files, *dict.fromkeys(names)])
    covered = Counter(entry.source for entry in reading.entries if entry.image)
    # An image that several files list follows the one that lists most of these images.
    entries = {
        entry.image: entry for entry in sorted(reading.entries, key=lambda entry: covered[entry.source])
    }
    ids = {name: key for name in names if name in entries and (key := entries[name].image_id) is not None}
    if not ids:
        return Numbering()
    sources = sorted({entries[name].source for name in ids})
    if any(entry.source not in sources for entry in reading.entries):
        reading = read_coco(root, sources)
    if len(set(ids.values())) < len(ids):
        say(
            f"The COCO files in {root} give several images one id. To keep the ids, detect one split at a time."
        )
        return Numbering({}, reading.category_ids)
    say(
        f"Image and category ids follow {root / sources[0]}{f' and {len(sources) - 1} more' if sources[1:] else ''}"
    )
    taken = {entry.image_id for entry in reading.entries}
    free = (key for key in count(1) if key not in taken)
    image_ids = {
        image: ids[name] if name in ids else next(free) for image, name in zip(images, names, strict=True)
    }
    return Numbering(image_ids, reading.category_ids)


def _json_files_near(folders: set[Path]) -> list[Path]:
    """Where exports put them: beside the images, a little above them, or in `annotations/` there."""
    near = {above for folder in folders for above in (folder, *folder.parents[:2])}
    near |= {
        above.parent for folder in folders for above in folder.parents if above.name.lower() in IMAGE_FOLDERS
    }
    return sorted(
        file
        for folder in near
        for pattern in ("[!.]*.json", "annotations/[!.]*.json")
        for file in folder.glob(pattern, case_sensitive=False)
        if file.is_file()
    )
