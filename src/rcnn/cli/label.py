"""`rcnn label`"""

import shlex
from argparse import Namespace
from pathlib import Path

import numpy as np

from rcnn.boxes import sizes
from rcnn.cli.batch import Batch
from rcnn.cli.printing import print_json, print_notes, printable
from rcnn.data.dataset import Sample
from rcnn.data.new_dataset import check_new_folder, distinct_names, write_dataset
from rcnn.data.writing import WRITERS, Labels, numbering_notes
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.model import Model

SMALLEST_SIDE = 2  # pixels; in VOC's whole numbers a thinner box would have no area


def run(arguments: Namespace) -> None:
    batch, out = Batch(arguments.images, "Labelling"), arguments.out
    check_new_folder(out)
    detector = Detector.load(
        arguments.model, device=arguments.device, precision=arguments.precision, scale=arguments.scale
    )
    threshold = detector.model.threshold if arguments.threshold is None else arguments.threshold
    labels = _label(detector, batch, threshold)
    if labels.samples:
        write_dataset(out, labels, WRITERS[arguments.format])
        _report(arguments, labels, threshold)
    batch.finish()


def _label(detector: Detector, batch: Batch, threshold: float) -> Labels:
    names, samples, scores = distinct_names(batch.paths), [], []
    for found in detector.stream(batch.pictures(), threshold=threshold):
        assert found.path
        path, (width, height) = found.path, found.size
        kept = found[sizes(found.boxes).min(axis=1) >= SMALLEST_SIDE]
        samples.append(
            Sample(names[path], path, width, height, kept.boxes, kept.labels, np.zeros(len(kept), bool))
        )
        scores.append(kept.scores)
    return Labels(samples, scores, _category_ids(detector.model))


def _category_ids(model: Model) -> dict[str, int]:
    """The training set's own. Classes that it did not number follow, in the model's order."""
    ids = dict(model.category_ids)
    for name in model.classes:
        ids.setdefault(name, max(ids.values(), default=0) + 1)
    return ids


def _report(arguments: Namespace, labels: Labels, threshold: float) -> None:
    notes, out = numbering_notes(arguments.format, labels.category_ids), arguments.out
    if renamed := [
        f"{each.path} as {each.id}" for each in labels.samples if each.id != Path(str(each.path)).name
    ]:
        notes.append(f"Copied under another name, since theirs was taken or unfit: {', '.join(renamed)}")
    if arguments.json:
        images = [
            {"image": str(each.path), "name": each.id, "objects": len(each.boxes)} for each in labels.samples
        ]
        print_json(
            {
                "out": str(out),
                "format": arguments.format,
                "threshold": threshold,
                "images": images,
                "notes": notes,
            }
        )
        return
    objects = sum(len(sample.boxes) for sample in labels.samples)
    print(
        f"Wrote {len(labels.samples):,} images to {printable(out)}, with {objects:,} model-labelled objects "
        f"that score {threshold:g} or more."
    )
    print_notes(notes)
    if arguments.format == "labelstudio":
        root = printable(shlex.quote(str(out.absolute())))
        print(
            "Next: LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root} label-studio\n"
            "Give a new project the interface in label_config.xml, add the folder images as local storage "
            "without syncing it, and import tasks.json."
        )
    else:
        print(
            f"Next: correct them in your labelling tool, then run rcnn check {printable(shlex.quote(str(out)))}"
        )
