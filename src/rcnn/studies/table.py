"""A finished study's table."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.bootstrap import Interval, map_interval, paired_difference
from rcnn.evaluation.stored_detections import WITH_BBOX, load_detections
from rcnn.pipeline.listings import read_images, read_labelled, read_proposals
from rcnn.pipeline.plan import Plan
from rcnn.studies.definition import Study
from rcnn.studies.mabo import mabo_interval, resampled_mabo
from rcnn.studies.seeds import over_seeds
lazy from rcnn.detector.detector import Detector

Row = dict[str, Any]
TIMED_IMAGES = 16


@dataclass(frozen=True)
class Measure[Result]:
    read: Callable[[Plan], Result]
    interval: Callable[[Result], Interval]
    difference: Callable[[Result, Result], Interval]  # paired by image


def study_rows(study: Study) -> list[Row]:
    """A row for each variant: its scores as fractions, and the size of the experiment behind them."""
    file, rows = study.file, []
    scores, gains = _intervals(study)
    for label, plans in study.plans.items():
        first = plans[0]
        row: Row = {"variant": label} | _columns(file.measure, scores[label], lowest=0)
        if len(gains[label]) == len(plans):
            row |= _columns("gain", gains[label], lowest=-1)
        if file.measure == "map":
            metrics = [plan.read_json("evaluate", "metrics.json") for plan in plans]
            row["map_without_bbox"] = _mean(metrics, "map_without_bbox")
        if file.timed:
            row["seconds"] = _seconds_an_image(first)
        used = [plan.read_json("recall", "quality.json")["used"] for plan in plans]
        row |= {name: _mean(used, name) for name in used[0] if name not in row}
        for name, figures in (("published", file.published), ("published_gain", file.published_gain)):
            if figures:
                row[name] = figures.get(label)
        summary = first.read_json("dataset", "summary.json")
        row |= {
            "dataset": f"{study.dataset} (synthetic)" if summary["synthetic"] else study.dataset,
            "test": summary["splits"]["test"],
            "test_images": summary["images"]["test"],
        }
        if file.measure == "map":
            row |= {"train_images": summary["images"]["train"], "backbone": first.params.features.backbone}
        if file.seeds > 1:
            row["seeds"] = file.seeds
        rows.append(row)
    return rows


def _intervals(study: Study) -> tuple[dict[str, list[Interval]], dict[str, list[Interval]]]:
    """By variant and then by seed: its score, and its gain wherever it has the baseline's test images."""
    measures: dict[str, Measure[Any]] = {
        "map": Measure(_evaluation, map_interval, paired_difference),
        "mabo": Measure(_mabo, mabo_interval, lambda own, baseline: mabo_interval(own - baseline)),
    }
    measure = measures[study.file.measure]
    scores: dict[str, list[Interval]] = {label: [] for label in study.plans}
    gains: dict[str, list[Interval]] = {label: [] for label in study.plans}
    for repeat, compared in enumerate(study.plans[study.file.baseline or next(iter(study.plans))]):
        baseline, images = measure.read(compared), _test_ids(compared)
        for label, plans in study.plans.items():
            result = baseline if plans[repeat] is compared else measure.read(plans[repeat])
            scores[label].append(measure.interval(result))
            if _test_ids(plans[repeat]) == images:
                gains[label].append(measure.difference(result, baseline))
    return scores, gains


def _columns(name: str, repeats: Sequence[Interval], lowest: float) -> Row:
    mean = over_seeds(repeats)
    columns = {name: mean.value, f"{name}_low": max(mean.low, lowest), f"{name}_high": min(mean.high, 1)}
    if len(repeats) > 1:
        columns[f"{name}_sd"] = stdev(float(repeat.value) for repeat in repeats)
    return {column: round(float(value), 4) for column, value in columns.items()}


def _mean(repeats: Sequence[Row], name: str) -> float:
    return round(fmean(repeat[name] for repeat in repeats), 4)


def _test_ids(plan: Plan) -> list[str]:
    return [sample.id for sample, _ in read_labelled(plan.context("recall"), "test")]


def _mabo(plan: Plan) -> np.ndarray:
    context = plan.context("recall")
    labelled = read_labelled(context, "test")
    proposals = (read_proposals(context, image) for _, image in labelled)
    return resampled_mabo([sample for sample, _ in labelled], proposals)


def _evaluation(plan: Plan) -> Evaluation:
    detections, model = load_detections(plan.folder("detect") / WITH_BBOX)
    samples = [sample for sample, _ in read_labelled(plan.context("evaluate"), "test")]
    return evaluate(samples, detections, model["classes"], plan.params.evaluate.iou)


def _seconds_an_image(plan: Plan) -> float:
    """From the file to the boxes. The stages' own times would leave out whatever they reused."""
    context = plan.context("detect")
    paths = [image.path(context) for image in read_images(context, "test")[:TIMED_IMAGES]]
    detector = Detector.load(plan.folder("model"), device=plan.params.features.device)
    detector.detect(paths[:2])  # loads and compiles what the first call needs
    started = time.perf_counter()
    detector.detect(paths)
    return float(f"{(time.perf_counter() - started) / len(paths):.3g}")
