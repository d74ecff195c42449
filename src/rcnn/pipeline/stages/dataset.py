"""Stage: generate, download or read the dataset, and choose its splits."""

import json
import os

from rcnn.data.reading import read_dataset
from rcnn.data.scenes import write_scenes
from rcnn.data.splits import choose_splits, refuse_copies
from rcnn.pipeline.context import Context
from rcnn.pipeline.digests import digest
from rcnn.pipeline.inputs import SCENES
from rcnn.pipeline.stages.listings import ImageFile, describe_sample
from rcnn.progress import say


def run(context: Context) -> None:
    params, root = context.params.dataset, context.dataset_root
    synthetic = context.job.inputs["dataset"] == SCENES
    if synthetic:
        write_scenes(root, params, context.workers)
    dataset = read_dataset(root)
    splits = choose_splits(dataset, params)
    refuse_copies(splits)
    files = {
        sample.id: os.path.relpath(str(sample.path), dataset.root) for sample in splits.train + splits.test
    }
    digests = context.workspace.store.memo.files(root, files.values())

    fingerprints, images = {}, {}
    for split, samples in (("train", splits.train), ("test", splits.test)):
        images[split] = [ImageFile(digests[files[s.id]], files[s.id], s.width, s.height) for s in samples]
        listings = {
            f"{split}_images": [vars(image) for image in images[split]],
            f"{split}_labels": list(map(describe_sample, samples, images[split])),
        }
        for name, rows in listings.items():
            (context.output / f"{name}.json").write_text(json.dumps(rows))
            fingerprints[name] = digest(rows)

    notes = [*dataset.notes, *splits.notes]
    for note in notes:
        say(note)
    summary = {
        "splits": {"train": splits.train_name, "test": splits.test_name},
        "images": {split: len(images[split]) for split in images},
        "synthetic": synthetic,
        "notes": notes,
        "fingerprints": fingerprints,
    }
    context.write_json("summary.json", summary)
