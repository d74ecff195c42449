"""`rcnn evaluate`"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np

from rcnn.boxes import Detections
from rcnn.cli.printing import MEANS, points, print_json, print_notes, print_scores, print_table, printable
from rcnn.data.dataset import Sample
from rcnn.data.reading import read_dataset
from rcnn.data.splits import default_test_split, find_split
from rcnn.digests import file_digest
from rcnn.errors import RcnnError
from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.bootstrap import paired_difference
from rcnn.evaluation.coco import coco_ap, coco_notes
from rcnn.evaluation.read_results import read_detections
from rcnn.evaluation.threshold import at_threshold, choose_threshold
from rcnn.progress import progress
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.model import Model, image_fingerprint

_DISPLAY_THRESHOLD = 0.2  # tools show detections from 0.25 or 0.5, and score them from 0.05 or less
_FEWEST_TO_JUDGE = 10  # images; resamples of fewer are too much alike


def run(arguments: Namespace) -> None:
    if len(arguments.model or ()) > 2:
        raise RcnnError(f"Give one model to score or two to compare, not {len(arguments.model)}")
    dataset = read_dataset(arguments.dataset, need_images=arguments.model is not None)
    split = arguments.split or default_test_split(dataset)
    samples: Sequence[Sample] = find_split(dataset, split)
    if arguments.model:
        models = [Model.load(path) for path in arguments.model]
        samples, fingerprints, notes = _unseen(samples, models, keep_seen=bool(arguments.split))
        results = [_run_model(arguments, model, samples) for model in models]
        thresholds = [_models_threshold(model, fingerprints) for model in models]
    else:
        read = read_detections(arguments.detections, dataset, samples)
        samples, results = (
            read.samples,
            [evaluate(read.samples, read.detections, read.classes, arguments.iou)],
        )
        notes = [*read.notes, *(_threshold_notes(read.detections) if results[0].map < 1 else ())]
        thresholds = [
            (choose_threshold(results[0]), "was chosen on these images, which flatters it a little")
        ]
    if arguments.threshold is not None:
        thresholds = [(arguments.threshold, "was set by --threshold")] * len(results)
    scores = [_scores(samples, result, *chosen) for result, chosen in zip(results, thresholds, strict=True)]

    if len(results) == 1:
        notes += results[0].notes
        outcome = scores[0]
    else:
        for path, result in zip(arguments.model, results, strict=True):
            notes += [f"{path}: {note}" for note in result.notes]
        outcome = {
            "models": [{"model": str(path)} | own for path, own in zip(arguments.model, scores, strict=True)],
            "difference": asdict(paired_difference(results[1], results[0])),
        }
    notes = [*dataset.notes, *notes, *coco_notes(samples)]
    if arguments.json:
        print_json(outcome | {"split": split, "images": len(samples), "notes": notes})
        return
    print(f"Tested on {len(samples)} images ({printable(split)}).")
    print_notes(notes)
    if len(results) == 1:
        print_scores(outcome, outcome["at_threshold"])
        print(f"That threshold {outcome['at_threshold']['origin']}.")
    else:
        _print_comparison(outcome, len(samples))


def _unseen(
    samples: Sequence[Sample], models: Sequence[Model], *, keep_seen: bool
) -> tuple[Sequence[Sample], np.ndarray, list[str]]:
    """The images to score, their fingerprints, and notes. A comparison never keeps an image that a model saw."""
    fingerprints = np.array([image_fingerprint(file_digest(str(sample.path))) for sample in samples])
    seen = np.isin(fingerprints, np.concatenate([model.trained_on for model in models]))
    if not seen.any():
        return samples, fingerprints, []
    if len(models) == 1 and keep_seen:
        note = f"The model was trained on {seen.sum()} of these images, so the score flatters it"
        return samples, fingerprints, [note]
    if seen.all():
        raise RcnnError(
            "The model was trained on all of these images. To score it anyway, name a --split."
            if len(models) == 1
            else "One model or the other was trained on each of these images. Compare them on new ones."
        )
    unseen = list(compress(samples, ~seen))
    who = "the model" if len(models) == 1 else "either model"
    return unseen, fingerprints[~seen], [f"Left out {seen.sum()} images that {who} was trained on"]


def _run_model(arguments: Namespace, model: Model, samples: Sequence[Sample]) -> Evaluation:
    found = Detector(
        model, device=arguments.device, precision=arguments.precision, scale=arguments.scale
    ).stream((str(sample.path) for sample in samples), threshold=0)
    return evaluate(samples, list(progress(found, "Detecting", len(samples))), model.classes, arguments.iou)


def _models_threshold(model: Model, fingerprints: np.ndarray) -> tuple[float, str]:
    if not len(model.threshold_images):
        return model.threshold, "is the usual one: no images chose one for this model"
    shared = np.isin(model.threshold_images, fingerprints).sum()
    return model.threshold, (
        f"is the model's own, chosen on {len(model.threshold_images)} images; "
        + (
            f"{shared} of them are scored here, which flatters it a little"
            if shared
            else "none is scored here"
        )
    )


def _scores(samples: Sequence[Sample], result: Evaluation, threshold: float, origin: str) -> dict[str, Any]:
    return {
        "map": result.map,
        "map_all_points": result.map_all_points,
        "coco_ap": coco_ap(samples, result.tables.detections),
        "ap": result.ap,
        "at_threshold": at_threshold(result, threshold) | {"origin": origin},
    }


def _threshold_notes(detections: Sequence[Detections]) -> list[str]:
    lowest = min((found.scores.min() for found in detections if len(found)), default=0)
    if not _DISPLAY_THRESHOLD <= lowest < 1:
        return []
    return [
        f"No detection scores below {lowest:.3g}. If a threshold cut the rest, AP is too low: "
        "write the results without one, as `rcnn detect --threshold 0` does."
    ]


def _print_comparison(outcome: dict[str, Any], images: int) -> None:
    def row(label: str, first: float | None, second: float | None) -> list[str]:
        change = None if first is None or second is None else second - first
        return [label, points(first), points(second), points(change, "+")]

    a, b = outcome["models"]
    cut_a, cut_b = a["at_threshold"], b["at_threshold"]
    print_table(
        [
            ["AP", "A", "B", "B - A"],
            *(row(name, a["ap"][name], b["ap"][name]) for name in a["ap"]),
            [],
            *(row(label, a[key], b[key]) for label, key in MEANS.items()),
            *(row(key, cut_a["all"][key], cut_b["all"][key]) for key in ("precision", "recall")),
        ]
    )
    for letter, model, cut in (("A", a, cut_a), ("B", b, cut_b)):
        print(
            f"{letter} is {printable(model['model'])}. Its threshold, {cut['threshold']:g}, {cut['origin']}."
        )
    value, low, high = (outcome["difference"][key] for key in ("value", "low", "high"))
    print(f"B - A is {points(value, '+')} mAP (95% interval {points(low, '+')} to {points(high, '+')}).")
    if images < _FEWEST_TO_JUDGE:
        print(f"With fewer than {_FEWEST_TO_JUDGE} images, the interval cannot be trusted.")
    elif low > 0 or high < 0:
        print(f"{'B' if low > 0 else 'A'} is better, by more than the luck of these test images explains.")
    else:
        print("These images cannot tell the two apart: the interval includes 0.")
