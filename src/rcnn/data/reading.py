"""A folder from a labelling tool, read into a `Dataset` whatever its format."""

from collections import Counter, defaultdict
from pathlib import Path

from rcnn.data.coco import read_coco
from rcnn.data.csv_boxes import read_csv
from rcnn.data.cvat import read_cvat
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import Entry, Reading
from rcnn.data.files import dataset_files, is_image
from rcnn.data.labelme import read_labelme
from rcnn.data.layout import folder_split, place, stem
from rcnn.data.other_formats import no_annotations
from rcnn.data.samples import build_sample, class_name
from rcnn.data.voc import read_voc
from rcnn.data.yolo import read_yolo
from rcnn.errors import RcnnError

WHOLE = "all"  # the one split of a dataset that names none
UNLISTED = "unlisted"  # the images that a dataset's splits leave over
_READERS = (read_voc, read_coco, read_yolo, read_labelme, read_cvat, read_csv)


def read_dataset(folder: Path | str, *, need_images: bool = True, decode: bool = False) -> Dataset:
    """Read a folder of images and labels, or raise one RcnnError that lists all its problems.

    Without `need_images`, an annotation that states its image's size is enough. Only the images' headers
    are read, unless `decode` asks to find truncated files too.
    """
    root = Path(folder).absolute()
    files = dataset_files(root)
    images = [name for name in files if is_image(name)]
    reading = _recognise(root, files, len(images))
    _refuse_false_background(reading, files)
    _drop_second_descriptions(reading)
    _assign_splits(reading)

    splits: dict[str, dict[str, Sample]] = defaultdict(dict)
    sources: dict[tuple[str, str], str] = {}
    for entry, sample_id in zip(reading.entries, _ids(reading), strict=True):
        if entry.image is None and (need_images or entry.size is None):
            reading.note("Annotations whose image is missing, left out", entry.name)
        elif sample := build_sample(reading, entry, sample_id, decode=decode):
            entry.objects.clear()  # the sample has them now, and the next one can use their memory
            if entry.splits == (UNLISTED,):
                reading.note(f"Images in no split, kept as {UNLISTED!r}", entry.image or entry.name)
            for split in sorted(entry.splits):
                first = sources.setdefault((split, sample_id), entry.source)
                if splits[split].setdefault(sample_id, sample) is not sample:
                    reading.problems.append(
                        f"{entry.source}: describes {entry.image or entry.name} a second time"
                        if first == entry.source
                        else f"{first} and {entry.source} label the same images differently; keep one"
                    )
    reading.raise_problems()
    if not splits:
        sizes = "" if need_images else ", and they do not state the images' sizes"
        example = f", such as {reading.entries[0].name}" if reading.entries else ""
        raise RcnnError(f"None of the {reading.format} annotations in {root} has its image{example}{sizes}")

    used = {entry.image for entry in reading.entries}
    for image in (image for image in images if image not in used):
        reading.note("Images without an annotation, left out", image)
    classes = {
        name for split in splits.values() for sample in split.values() for name in sample.labels.tolist()
    }
    for name in sorted(set(map(class_name, reading.declared_classes)) - classes):
        reading.note("Classes without any object, left out", name)
    spellings = Counter(map(str.casefold, classes))
    for name in sorted(name for name in classes if spellings[name.casefold()] > 1):
        reading.note("Classes that differ only in case, kept apart", name)
    return Dataset(
        root=root,
        format=reading.format.lower(),
        classes=tuple(sorted(classes)),
        splits={name: tuple(splits[name][key] for key in sorted(splits[name])) for name in sorted(splits)},
        notes=reading.notes(),
        category_ids={class_name(name): key for name, key in reading.category_ids.items()},
    )


def _recognise(root: Path, files: list[str], images: int) -> Reading:
    """The first format that covers most of the images, so that a stray file does not decide."""
    partial = []
    for reader in _READERS:
        reading = reader(root, files)
        if _annotated(reading) > images / 2:
            return reading
        if reading.entries or reading.problems:
            partial.append(reading)
    if not partial:
        raise no_annotations(root, images)
    return max(partial, key=_annotated)


def _annotated(reading: Reading) -> int:
    return sum(entry.source != entry.image for entry in reading.entries)


def _refuse_false_background(reading: Reading, files: list[str]) -> None:
    """One click changes LabelImg's format. The images labelled after it would be learnt and scored as empty."""
    background = {entry.image for entry in reading.entries if entry.source == entry.image}
    if not background:
        return
    own = {entry.source for entry in reading.entries} - background
    others = [name for name in files if name not in own]
    for other in (reader(reading.root, others) for reader in _READERS):
        reading.problems += [
            f"{entry.image}: labelled only in {entry.source}, which is {other.format}. "
            f"Save it as {reading.format}, or move that file out of the dataset"
            for entry in other.entries
            if entry.objects and entry.image in background
        ]


def _drop_second_descriptions(reading: Reading) -> None:
    """Labels often come twice: in one file for the whole set, and again by split or by image."""

    def labels(entry: Entry) -> list[tuple[object, ...]]:
        return sorted((item.name, item.difficult, item.rotation, *item.corners) for item in entry.objects)

    def repeats(entry: Entry, other: Entry) -> bool:
        adds_no_split = set(entry.splits) <= set(other.splits)
        return entry.source != other.source and adds_no_split and labels(entry) == labels(other)

    kept: dict[str, list[Entry]] = defaultdict(list)
    dropped = set()
    for entry in sorted(reading.entries, key=lambda entry: not entry.splits):
        others = kept[entry.image or entry.name]
        if any(repeats(entry, other) for other in others):
            reading.note("Images whose labels stand in a second file, read once", entry.source)
            dropped.add(id(entry))
        else:
            others.append(entry)
    reading.entries = [entry for entry in reading.entries if id(entry) not in dropped]


def _assign_splits(reading: Reading) -> None:
    """Where no list or file name has put an image in a split, its folder may."""
    listed = {split for entry in reading.entries for split in entry.splits}
    for entry in reading.entries:
        split = folder_split(entry.image or entry.name) or folder_split(entry.source)
        if not entry.splits and split and split not in listed:
            entry.add_to(split)
    rest = UNLISTED if any(entry.splits for entry in reading.entries) else WHOLE
    for entry in reading.entries:
        entry.splits = entry.splits or (rest,)


def _ids(reading: Reading) -> list[str]:
    """Each image's shortest unique name: its stem, then with folders, then its whole path."""

    def choices(entry: Entry) -> tuple[str, ...]:
        path = entry.image or entry.name
        name = stem(entry.name if reading.format == "VOC" else path)
        return name, "/".join([*place(path), name]), path

    names = [choices(entry) for entry in reading.entries]
    uses = Counter(name for options in set(names) for name in set(options))
    return [next((name for name in options if uses[name] == 1), options[-1]) for options in names]
