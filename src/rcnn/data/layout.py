"""What a path says about a file: which image a label means, and which split a folder holds.

Paths written inside annotations usually come from another machine, so files are found by name,
and the folders only decide between files of the same name.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from rcnn.data.entries import Entry, Reading
from rcnn.data.files import IMAGE_FOLDERS, IMAGE_SUFFIXES, is_image, suffix

LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "annots", "anns", "xml", "xmls"})
_SPLITS = {
    "train": "train",
    "training": "train",
    "trainval": "trainval",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_ROLES = IMAGE_FOLDERS | LABEL_FOLDERS
_FILLER = _ROLES | {"obj", "data", "set", "instances", "coco"}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | {".xml", ".txt", ".json"}


def split_name(name: str) -> str:
    """The one spelling of a split's name: `valid` and `Validation` are `val`."""
    return _SPLITS.get(name.lower(), name)


def split_in(name: str, *, anywhere: bool = False) -> str | None:
    """The split that a name such as `val2017` or `obj_train_data` stands for; `anywhere`, also `cats_val`."""
    words = [word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in _FILLER]
    found = [_SPLITS[word] for word in words if word in _SPLITS]
    return found[0] if len(found) == 1 and (anywhere or len(words) == 1) else None


def folder(path: str) -> str:
    return path.rpartition("/")[0]


def stem(path: str) -> str:
    """The file's name without a known extension: the dots in `a.rf.3f` are part of the name."""
    name, extension = path.rpartition("/")[2], suffix(path)
    return name[: -len(extension)] if extension in _KNOWN_SUFFIXES else name


def folder_split(path: str) -> str | None:
    """The split named by the innermost folder of a file's path that names one."""
    return _split_of_folder(folder(path))


def file_split(path: str) -> str | None:
    """The split that a file of many images' labels describes, by its name or else its folder."""
    return split_in(stem(path), anywhere=True) or folder_split(path)


def is_split_list(path: str) -> bool:
    return suffix(path) == ".txt" and stem(path).lower() in _SPLITS


def in_folder(path: str, names: frozenset[str]) -> bool:
    return not names.isdisjoint(folder(path).lower().split("/"))


def place(path: str) -> tuple[str, ...]:
    """A file's folders, less those named for their content: `images/a` and `labels/a` are one place."""
    return tuple(part for part in path.split("/")[:-1] if part.lower() not in _ROLES and part.strip("."))


def as_posix(written: str) -> str:
    return written.strip().replace("\\", "/")


class Finder:
    """Looks files up by the names that annotations and lists call them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        # Frames of many videos share their names; this spares comparing each with all its namesakes.
        self._by_place: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            self._by_stem[name := fold(stem(path))].append(path)
            if folders := place(path):
                self._by_place[*folders, name].append(path)

    def closest(self, written: str, origin: str, split: str | None = None) -> list[str]:
        """The file meant by the path `written` in the file `origin`: none, one, or several that tie."""
        name = fold(stem(written))
        named = self._by_place.get((*place(written), name)) or self._by_stem.get(name, [])
        named = [path for path in named if not _crosses_splits(path, written, origin)]
        if len(named) < 2:
            return named
        fits = [_fit(path, written, origin, split) for path in named]
        best = max(fits)
        return [path for path, fit in zip(named, fits, strict=True) if fit == best]


def pair_with_images(reading: Reading, images: Sequence[str], written: dict[str, str]) -> None:
    """Give each entry the image that is named like its file, or else the one named in `written[file]`."""
    finder = Finder(images)
    for entry in reading.entries:
        base = entry.source[: -len(suffix(entry.source))]
        # The extension written in the file tells a.jpg from a.png.
        own_name = base + suffix(written.get(entry.source, ""))
        found = finder.closest(own_name if is_image(own_name) else entry.source, entry.source)
        entry.image = only(reading, found or finder.closest(base, entry.source), entry.source)  # a.jpg.xml
    release_namesakes(reading.entries)
    owners: dict[str, str] = {}
    for entry in reading.entries:
        if entry.image and (owner := owners.setdefault(entry.image, entry.source)) != entry.source:
            reading.problems.append(f"{entry.image}: labelled by both {owner} and {entry.source}; keep one")
    # A written name is often stale, so it never takes an image away from that image's own file.
    taken = set(owners)
    for entry in reading.entries:
        if entry.image is None and written.get(entry.source):
            found = finder.closest(written[entry.source], entry.source)
            if len(found) == 1 and found[0] not in taken:
                entry.image = found[0]
                taken.add(found[0])


def named_entry(reading: Reading, finder: Finder, source: str, file_name: str, split: str | None) -> Entry:
    """The entry, in pixels and as yet without objects, for an image that the file `source` calls `file_name`."""
    written = as_posix(file_name)
    image = only(reading, finder.closest(written, source, split), f"{source}, {file_name}")
    name = f"{folder(source)}/{written}".lstrip("/")
    return Entry(source, name, "pixels", image, splits=(split,) if split else ())


def release_namesakes(entries: Sequence[Entry]) -> None:
    """An image that is described from its own folder is not also what a label in another folder means."""
    owned = {entry.image for entry in entries if entry.image and place(entry.name) == place(entry.image)}
    for entry in entries:
        if entry.image in owned and place(entry.name) != place(entry.image or ""):
            entry.image = None


def only(reading: Reading, found: list[str], origin: str) -> str | None:
    """The one file found. Several are a problem, since a guess could put boxes on the wrong image."""
    if len(found) > 1:
        reading.problems.append(f"{origin}: could mean {' or '.join(found)}; rename or remove one")
    return found[0] if found else None


def listed_files(reading: Reading, finder: Finder, list_file: str, split: str, lines: list[str]) -> list[str]:
    """The files that the lines of a split list name."""
    files = []
    for line in filter(None, lines):
        if file := only(reading, finder.closest(as_posix(line), list_file, split), f"{list_file}, {line}"):
            files.append(file)
        else:
            reading.note(f"Names in {list_file} that match no file, left out", line)
    return files


@lru_cache(maxsize=1024)
def _split_of_folder(path: str) -> str | None:
    return next(filter(None, map(split_in, reversed(path.split("/")))), None)


def fold(name: str) -> str:
    """Windows ignores case, and macOS stores an accented letter as two characters."""
    return unicodedata.normalize("NFC", name).casefold()


def _shared_start(first: Iterable[str], second: Iterable[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


def _crosses_splits(path: str, written: str, origin: str) -> bool:
    """Whether `path` is only a namesake from another split's folder, as `train/1.jpg` is to `val/1.txt`."""
    found, expected = folder_split(path), folder_split(origin)
    return None not in (found, expected) and found not in (expected, folder_split(written))


def _fit(path: str, written: str, origin: str, split: str | None) -> tuple[int, ...]:
    """How well a file of the right name fits, strongest evidence first."""
    return (
        _shared_start(reversed(place(path)), reversed(place(written))),
        split is not None and (folder_split(path) == split or split in place(path)),
        place(path) == place(origin) + place(written) or place(path) == place(written),
        _shared_start(place(path), place(origin)),
        folder(path) == folder(origin) or in_folder(path, IMAGE_FOLDERS),
        stem(path) == stem(written),
        suffix(path) == suffix(written),
    )
