"""Stage: the metrics."""

import numpy as np

from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.coco import coco_ap, coco_notes
from rcnn.evaluation.diagnosis import diagnose
from rcnn.evaluation.stored_detections import WITH_BBOX, WITHOUT_BBOX, load_detections
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import read_labelled
from rcnn.progress import say

DIGITS = 4


def run(context: Context) -> None:
    samples = [sample for sample, _ in read_labelled(context, "test")]
    detections, model = load_detections(context.need("detect") / WITH_BBOX)
    unregressed, _ = load_detections(context.need("detect") / WITHOUT_BBOX)
    after, before = (
        evaluate(samples, found, model["classes"], context.params.evaluate.iou)
        for found in (detections, unregressed)
    )
    means = {
        "map": after.map,
        "map_without_bbox": before.map,
        "map_all_points": after.map_all_points,
        "map_all_points_without_bbox": before.map_all_points,
        "coco_ap": coco_ap(samples, detections),
    }
    proposals = context.read_json("recall", "quality.json")["used"]
    context.write_json("metrics.json", _rounded(means) | {"ap": _rounded(after.ap), "proposals": proposals})
    context.write_json("provenance.json", context.provenance | {"backbone": model["backbone"]})
    context.write_plot("precision_recall", ("recall", "precision"), _mean_curve(after))
    training = [sample for sample, _ in read_labelled(context, "train")]
    too_small = context.read_json("scale", "objects.json")["too_small"] if "scale" in context.job.needs else 0
    context.write_json(
        "diagnosis.json", reasons := diagnose(after.ap, training, proposals["recall"], too_small)
    )
    for note in coco_notes(samples) + reasons:
        say(note)
    say(f"mAP {100 * after.map:.1f}, and {100 * before.map:.1f} without box regression")


def _rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, DIGITS) for name, value in values.items()}


def _mean_curve(result: Evaluation) -> list[dict[str, float]]:
    recalls = np.arange(51) / 50
    precisions = [curve.precision_at(recalls) for curve in result.curves.values()]
    return [
        {"recall": recall, "precision": round(mean, DIGITS)}
        for recall, mean in zip(recalls, np.mean(precisions, 0), strict=True)
    ]
