"""What `rcnn check` says about a dataset."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rcnn.boxes import sizes
from rcnn.data.dataset import Dataset, Sample
from rcnn.data.reading import read_dataset
from rcnn.data.splits import choose_splits, refuse_copies
from rcnn.errors import RcnnError
from rcnn.params.dataset import DatasetParams


def check_dataset(folder: Path | str) -> dict[str, Any]:
    """The summary of a dataset whose images all decode, or one error with all its problems."""
    return summarise(read_dataset(folder, decode=True))


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts and sizes, ready for JSON. `objects` leaves out the difficult ones, which are counted apart.

    `problems` holds what would stop training with the default splits.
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
        refuse_copies(splits)
    except RcnnError as error:
        return summary | {"train": None, "test": None, "notes": list(dataset.notes), "problems": [str(error)]}
    notes = [*dataset.notes, *splits.notes]
    return summary | {"train": splits.train_name, "test": splits.test_name, "notes": notes, "problems": []}


def summary_text(summary: dict[str, Any]) -> str:
    """The summary for a terminal."""
    lines = [
        f"{summary['format'].upper()} dataset: {summary['images']:,} images, {summary['objects']:,} objects, "
        f"{len(summary['classes']):,} classes"
    ]
    spreads = {name.replace("_", " "): spread for name, spread in summary["sizes"].items() if spread}
    for title, rows in (("split", summary["splits"]), ("class", summary["per_class"]), ("size", spreads)):
        lines += _table(title, rows)
    lines.append("")
    if summary["train"]:
        lines.append(f"By default, training uses {summary['train']!r} and tests on {summary['test']!r}.")
    lines += [f"Note: {note}" for note in summary["notes"]]
    lines += [f"Problem: {problem}" for problem in summary["problems"]]
    return "\n".join(lines)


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
