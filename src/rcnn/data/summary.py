"""What `rcnn check` says about a dataset."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.boxes import sizes
from rcnn.data.copies import conflict_notes, conflicting_copies, leak_problem, photo_ids, shared_photos
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.entries import counted
from rcnn.data.lookalikes import lookalikes
from rcnn.data.reading import read_dataset
from rcnn.data.splits import Splits, choose_splits
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams


def check_dataset(folder: Path | str) -> dict[str, Any]:
    """The summary of a dataset whose images all decode, or one error with all its problems."""
    return summarise(read_dataset(folder, decode=True))


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts and sizes, ready for JSON. `objects` leaves out the difficult ones, which are counted apart.

    `problems` holds what would stop training with the default splits, or make a score false.
    """
    samples = dataset.samples
    summary = {
        "format": dataset.format,
        **_counts(samples),
        "classes": list(dataset.classes),
        "per_class": _per_class(dataset.classes, samples),
        "splits": {name: _counts(split) for name, split in dataset.splits.items()},
        "sizes": {
            "image_width": _spread([sample.width for sample in samples]),
            "image_height": _spread([sample.height for sample in samples]),
            "box_side": _spread([side for s in samples for side in np.sqrt(sizes(s.boxes).prod(axis=1))]),
            "objects_per_image": _spread([len(sample.boxes) for sample in samples]),
        },
    }
    try:
        splits = choose_splits(dataset, DatasetParams())
    except RcnnError as error:
        leaks, shared = _overlaps(dataset, trained=[])
        notes, problems = [*dataset.notes, *shared], leaks or [str(error)]
    else:
        problems, shared = _overlaps(dataset, trained=splits.train_name.split("+"))
        notes = [*dataset.notes, *splits.notes, *shared, *([] if problems else _lookalike_notes(splits))]
    notes += conflict_notes(conflicting_copies(samples))
    train, test = (None, None) if problems else (splits.train_name, splits.test_name)
    return summary | {"train": train, "test": test, "notes": notes, "problems": problems}


def summary_text(summary: dict[str, Any]) -> str:
    """The summary for a terminal."""
    name = "LabelMe" if summary["format"] == "labelme" else summary["format"].upper()
    classes = "1 class" if len(summary["classes"]) == 1 else f"{len(summary['classes']):,} classes"
    lines = [f"{name} dataset: {summary['images']:,} images, {summary['objects']:,} objects, {classes}"]
    spreads = {name.replace("_", " "): spread for name, spread in summary["sizes"].items() if spread}
    for title, rows in (("split", summary["splits"]), ("class", summary["per_class"]), ("size", spreads)):
        lines += _table(title, rows)
    lines.append("")
    if summary["train"]:
        lines.append(f"By default, training uses {summary['train']!r} and tests on {summary['test']!r}.")
    lines += [f"Note: {note}" for note in summary["notes"]]
    lines += [f"Problem: {problem}" for problem in summary["problems"]]
    return "\n".join(lines)


def _overlaps(dataset: Dataset, trained: list[str]) -> tuple[list[str], list[str]]:
    """What each pair of splits shares: as problems where a score would be false, and otherwise as notes."""
    splits, problems, notes = dataset.splits, [], []
    photos = photo_ids(dataset.samples) if len(splits) > 1 else {}
    scored = {name for name in ("val", "test") if any(len(sample.boxes) for sample in splits.get(name, ()))}
    for first, second in combinations(splits, 2):
        names = {first, second}
        if names in ({"train", "trainval"}, {"trainval", "val"}):  # one is a part of the other
            continue
        if not (pairs := shared_photos(splits[first], splits[second], photos)):
            continue
        # YOLO sets often give one folder as both val and test.
        is_alias = names == scored and [s.id for s in splits[first]] == [s.id for s in splits[second]]
        if names & scored and names <= {"train", "trainval", *trained, *scored} and not is_alias:
            problems.append(leak_problem(first, second, pairs))
        else:
            notes.append(counted(f"Images that {first!r} and {second!r} share", pairs))
    return problems, notes


def _lookalike_notes(splits: Splits) -> list[str]:
    """Notes and no problems, since a fixed camera takes such images too."""
    return [
        counted(
            f"Images in {name!r} that look like training images; if they are copies, the score will be false",
            [f"{sample.id} ~ {trained.id}" for sample, trained in pairs],
        )
        for name, samples in (splits.scored or {splits.test_name: splits.test}).items()
        if (pairs := lookalikes(splits.train, samples))
    ]


def _counts(samples: Sequence[Sample]) -> dict[str, int]:
    difficult = sum(int(sample.difficult.sum()) for sample in samples)
    objects = sum(len(sample.boxes) for sample in samples) - difficult
    return {"images": len(samples), "objects": objects, "difficult": difficult}


def _per_class(classes: Sequence[str], samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    counts = {
        "images": Counter(name for sample in samples for name in set(sample.labels)),
        "objects": Counter(name for sample in samples for name in sample.labels[~sample.difficult]),
        "difficult": Counter(name for sample in samples for name in sample.labels[sample.difficult]),
    }
    return {name: {column: count[name] for column, count in counts.items()} for name in classes}


def _spread(values: Sequence[float]) -> dict[str, int] | None:
    if not values:
        return None
    return dict(zip(("min", "median", "max"), map(round, np.percentile(values, (0, 50, 100))), strict=True))


def _table(title: str, rows: dict[str, dict[str, int]]) -> list[str]:
    if not rows:
        return []
    width = max(map(len, [title, *rows]))
    header = title.ljust(width) + "".join(f"{column:>11}" for column in next(iter(rows.values())))
    body = [
        name.ljust(width) + "".join(f"{value:>11,}" for value in row.values()) for name, row in rows.items()
    ]
    return ["", header, *body]
