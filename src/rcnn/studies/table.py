"""A finished study's table."""

import time
from typing import Any

from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.bootstrap import map_interval, paired_difference
from rcnn.pipeline.plan import Plan
from rcnn.pipeline.stages.detections import WITH_BBOX, load_detections
from rcnn.pipeline.stages.listings import read_images, read_labelled
from rcnn.studies.definition import Study
lazy from rcnn.detector.detector import Detector

Row = dict[str, Any]
TIMED_IMAGES = 16


def study_rows(study: Study) -> list[Row]:
    """A row for each variant: its scores as fractions, and the size of the experiment behind them."""
    file, rows = study.file, []
    compared = study.plans[file.baseline or next(iter(study.plans))]
    baseline = _evaluation(compared) if file.measure == "map" else None
    for label, plan in study.plans.items():
        row: Row = {"variant": label}
        if baseline:
            row |= _scores(plan, baseline if plan is compared else _evaluation(plan), baseline)
        if file.timed:
            row["seconds"] = _seconds_an_image(plan)
        row |= plan.read_json("recall", "quality.json")["used"]
        for name, figures in (("published", file.published), ("published_gain", file.published_gain)):
            if figures:
                row[name] = figures.get(label)
        summary = plan.read_json("dataset", "summary.json")
        row |= {
            "dataset": f"{study.dataset} (synthetic)" if summary["synthetic"] else study.dataset,
            "test": summary["splits"]["test"],
            "test_images": summary["images"]["test"],
        }
        if baseline:
            row |= {"train_images": summary["images"]["train"], "backbone": plan.params.features.backbone}
        rows.append(row)
    return rows


def _scores(plan: Plan, result: Evaluation, baseline: Evaluation) -> Row:
    own = map_interval(result)
    scores = {"map": own.value, "map_low": own.low, "map_high": own.high}
    if result.tables.image_ids == baseline.tables.image_ids:
        gain = paired_difference(result, baseline)
        scores |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
    scores["map_without_bbox"] = plan.read_json("evaluate", "metrics.json")["map_without_bbox"]
    return {name: round(value, 4) for name, value in scores.items()}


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
