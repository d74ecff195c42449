"""Stage: generate, download or read the dataset, and choose its splits."""

import json
import os
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from rcnn.data.dataset import Dataset, Sample
from rcnn.data.files import dataset_files, is_image
from rcnn.data.reading import read_dataset
from rcnn.data.scenes import write_scenes
from rcnn.data.splits import Splits, audit_splits, choose_splits, refuse_copies
from rcnn.digests import file_digest
from rcnn.params.dataset import DatasetParams
from rcnn.pipeline.context import Context
from rcnn.pipeline.inputs import SCENES
from rcnn.pipeline.listings import ImageFile, describe_categories, describe_sample
from rcnn.progress import say


def run(context: Context) -> None:
    _list(context, _for_training)


def for_audit(context: Context) -> None:
    _list(context, audit_splits)


def _for_training(dataset: Dataset, params: DatasetParams) -> Splits:
    splits = choose_splits(dataset, params)
    refuse_copies(splits)
    return splits


def _list(context: Context, choose: Callable[[Dataset, DatasetParams], Splits]) -> None:
    params, root = context.params.dataset, context.dataset_root
    synthetic = context.job.inputs["dataset"] == SCENES
    if synthetic:
        write_scenes(root, params, context.workers)
    # Before the samples fill the memory; and for the files that the plan asked about, so its answer is reused.
    digests = context.workspace.store.memo.files(root, dataset_files(root))
    digests = {name: digest for name, digest in digests.items() if is_image(name)}
    dataset = read_dataset(root)
    splits = choose(dataset, params)

    def image_file(sample: Sample) -> ImageFile:
        name = os.path.relpath(str(sample.path), dataset.root)
        return ImageFile(digests.get(name) or file_digest(root / name), name, sample.width, sample.height)

    fingerprints = {}
    for split, samples in (("train", splits.train), ("test", splits.test)):
        images = [image_file(sample) for sample in samples]
        labels = map(describe_sample, samples, images, strict=True)
        for name, rows in (
            (f"{split}_images", map(vars, images)),
            (f"{split}_labels", chain([describe_categories(dataset.category_ids)], labels)),
        ):
            fingerprints[name] = _write_listing(context.output / f"{name}.json", rows)

    notes = [*dataset.notes, *splits.notes]
    for note in notes:
        say(note)
    summary = {
        "splits": {"train": splits.train_name, "test": splits.test_name},
        "images": {"train": len(splits.train), "test": len(splits.test)},
        "synthetic": synthetic,
        "notes": notes,
        "fingerprints": fingerprints,
    }
    context.write_json("summary.json", summary)


def _write_listing(path: Path, rows: Iterable[object]) -> str:
    """Write a JSON list a row at a time, since the whole would outweigh the dataset. Returns its digest."""
    with path.open("w") as file:
        file.write("[")
        for index, row in enumerate(rows):
            file.write((", " if index else "") + json.dumps(row, sort_keys=True))
        file.write("]")
    return file_digest(path)
