"""`rcnn evaluate`"""

from argparse import Namespace
from collections.abc import Sequence

from rcnn.boxes import Detections
from rcnn.cli.printing import print_ap, print_json, printable
from rcnn.data.dataset import Sample
from rcnn.data.reading import read_dataset
from rcnn.data.splits import default_test_split, find_split
from rcnn.digests import file_digest
from rcnn.errors import RcnnError
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.coco import coco_ap, coco_notes
from rcnn.evaluation.read_results import read_detections
from rcnn.progress import progress
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.model import Model, image_fingerprint

Scored = tuple[Sequence[Sample], Sequence[Detections], Sequence[str], Sequence[str]]  # ..., classes, notes
_DISPLAY_THRESHOLD = 0.2  # tools show detections from 0.25 or 0.5, and score them from 0.05 or less


def run(arguments: Namespace) -> None:
    dataset = read_dataset(arguments.dataset, need_images=arguments.model is not None)
    split = arguments.split or default_test_split(dataset)
    samples: Sequence[Sample] = find_split(dataset, split)
    if arguments.model:
        samples, detections, classes, notes = _run_model(arguments, samples)
    else:
        results = read_detections(arguments.detections, dataset, samples)
        samples, detections = results.samples, results.detections
        classes, notes = results.classes, results.notes
    result = evaluate(samples, detections, classes, arguments.iou)
    metrics = {
        "map": result.map,
        "map_all_points": result.map_all_points,
        "coco_ap": coco_ap(samples, detections),
        "ap": result.ap,
    }
    notes = [*dataset.notes, *notes, *result.notes, *coco_notes(samples)]
    if arguments.detections and result.map < 1:
        notes += _threshold_notes(detections)
    if arguments.json:
        print_json({**metrics, "split": split, "images": len(samples), "notes": notes})
    else:
        print(f"Tested on {len(samples)} images ({printable(split)}).")
        print("".join(f"Note: {printable(note)}\n" for note in notes))
        print_ap(metrics)


def _threshold_notes(detections: Sequence[Detections]) -> list[str]:
    lowest = min((found.scores.min() for found in detections if len(found)), default=0)
    if not _DISPLAY_THRESHOLD <= lowest < 1:
        return []
    return [
        f"No detection scores below {lowest:.3g}. If a threshold cut the rest, AP is too low: "
        "write the results without one, as `rcnn detect --threshold 0` does."
    ]


def _run_model(arguments: Namespace, samples: Sequence[Sample]) -> Scored:
    model, notes = Model.load(arguments.model), []
    unseen = [
        sample
        for sample in samples
        if image_fingerprint(file_digest(str(sample.path))) not in model.trained_on
    ]
    if seen := len(samples) - len(unseen):
        if arguments.split:
            notes.append(f"The model was trained on {seen} of these images, so the score flatters it")
        elif unseen:
            samples, notes = unseen, [f"Left out {seen} images that the model was trained on"]
        else:
            raise RcnnError(
                "The model was trained on all of these images. To score it anyway, name a --split."
            )
    found = Detector(
        model, device=arguments.device, precision=arguments.precision, scale=arguments.scale
    ).stream((str(sample.path) for sample in samples), threshold=0)
    return samples, list(progress(found, "Detecting", len(samples))), model.classes, notes
