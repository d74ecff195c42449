"""A finished study's table."""

import json
from pathlib import Path
from typing import Any

from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.bootstrap import map_interval, paired_difference
from rcnn.pipeline.context import Context
from rcnn.pipeline.plan import Plan
from rcnn.pipeline.stages.detections import WITH_BBOX, load_detections
from rcnn.pipeline.stages.listings import read_labelled
from rcnn.studies.definition import Study

Row = dict[str, Any]


def study_rows(study: Study) -> list[Row]:
    """A row for each variant: its scores as fractions, and the size of the experiment behind them."""
    rows: dict[str, Row] = {label: {"variant": label} for label in study.plans}
    if study.file.measure == "map":
        baseline = _evaluation(study.plans[study.file.baseline or next(iter(rows))])
        for label, plan in study.plans.items():
            rows[label] |= _scores(plan, baseline)
    for label, plan in study.plans.items():
        summary = _read(plan, "dataset", "summary.json")
        rows[label] |= _read(plan, "recall", "quality.json")["used"]
        if study.file.published:
            rows[label] |= {"published": study.file.published.get(label)}
        rows[label] |= {
            "dataset": f"{study.dataset} (synthetic)" if summary["synthetic"] else study.dataset,
            "test": summary["splits"]["test"],
            "test_images": summary["images"]["test"],
        }
        if study.file.measure == "map":
            rows[label] |= {
                "train_images": summary["images"]["train"],
                "backbone": plan.params.features.backbone,
            }
    return list(rows.values())


def _scores(plan: Plan, baseline: Evaluation) -> Row:
    result = _evaluation(plan)
    own = map_interval(result)
    scores = {"map": own.value, "map_low": own.low, "map_high": own.high}
    if result.tables.image_ids == baseline.tables.image_ids:
        gain = paired_difference(result, baseline)
        scores |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
    scores["map_without_bbox"] = _read(plan, "evaluate", "metrics.json")["map_without_bbox"]
    return {name: round(value, 4) for name, value in scores.items()}


def _evaluation(plan: Plan) -> Evaluation:
    context = Context(plan.results["evaluate"], plan.workspace, Path(), workers=1)
    detections, model = load_detections(context.need("detect") / WITH_BBOX)
    samples = [sample for sample, _ in read_labelled(context, "test")]
    return evaluate(samples, detections, model["classes"], plan.params.evaluate.iou)


def _read(plan: Plan, result: str, name: str) -> Any:
    return json.loads((plan.workspace.store.path(plan.results[result].id) / name).read_bytes())
