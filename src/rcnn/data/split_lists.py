"""Lists of the images in each split, as VOC has them: `ImageSets/Main/*.txt`, or `train.txt` at the top."""

import re

from rcnn.data.entries import Entry, Reading
from rcnn.data.files import suffix
from rcnn.data.layout import Finder, as_posix, folder, is_split_list, listed_files, split_name, stem

_CLASS_LIST_ROW = re.compile(r"\S\s+(-1|0|1)$")


def read_split_lists(reading: Reading, files: list[str], images: list[str]) -> None:
    entries = {entry.image or entry.name: entry for entry in reading.entries}
    other_images = Finder(image for image in images if image not in entries)
    # An annotation whose image has another name is listed under its own.
    by_name = {entry.name: entry for entry in reading.entries}
    renamed = [entry.name for entry in reading.entries if stem(entry.image or entry.name) != stem(entry.name)]
    finder = Finder([*entries, *renamed])
    for name in filter(_is_image_set, files):
        lines, split = [line for line in reading.lines(name) if line], split_name(stem(name))
        if not lines:
            reading.note("Empty split lists, ignored", name)
        if "_" in split and all(map(_CLASS_LIST_ROW.search, lines)):
            continue  # such as cat_train.txt, which marks the images that show a cat
        annotated = [line for line in lines if finder.closest(as_posix(line), name, split)]
        for file in listed_files(reading, finder, name, split, annotated):
            (entries.get(file) or by_name[file]).add_to(split)
        for image in listed_files(reading, other_images, name, split, sorted(set(lines) - set(annotated))):
            if image not in entries:
                entries[image] = Entry(image, image, "pixels", image)
                reading.entries.append(entries[image])
                reading.note("Listed images without an annotation, taken as background", image)
            entries[image].add_to(split)


def _is_image_set(name: str) -> bool:
    in_image_sets = f"/{folder(name).lower()}".endswith(("/imagesets/main", "/imagesets"))
    return suffix(name) == ".txt" if in_image_sets else is_split_list(name) and "/" not in name
