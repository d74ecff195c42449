"""Stage: the metrics, and the model with the threshold that the test images choose."""

from dataclasses import replace

import numpy as np

from rcnn.detector.model import FILE_NAME, Model, image_fingerprint
from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.coco import coco_ap, coco_notes
from rcnn.evaluation.diagnosis import diagnose
from rcnn.evaluation.stored_detections import WITH_BBOX, WITHOUT_BBOX, load_detections
from rcnn.evaluation.threshold import at_threshold, choose_threshold, crossed_f1
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import read_labelled
from rcnn.progress import say

DIGITS = 4


def run(context: Context) -> None:
    samples, images = zip(*read_labelled(context, "test"), strict=True)
    detections, model = load_detections(context.need("detect") / WITH_BBOX)
    unregressed, _ = load_detections(context.need("detect") / WITHOUT_BBOX)
    after, before = (
        evaluate(samples, found, model["classes"], context.params.evaluate.iou)
        for found in (detections, unregressed)
    )
    threshold = choose_threshold(after)
    fingerprints = np.array([image_fingerprint(image.digest) for image in images])
    finished = replace(Model.load(context.need("model")), threshold=threshold, threshold_images=fingerprints)
    finished.save(context.output / FILE_NAME)
    context.write_json("threshold.json", at_threshold(after, threshold) | {"crossed_f1": crossed_f1(after)})
    means = {
        "map": after.map,
        "map_without_bbox": before.map,
        "map_all_points": after.map_all_points,
        "map_all_points_without_bbox": before.map_all_points,
        "coco_ap": coco_ap(samples, detections),
        "threshold": threshold,
    }
    proposals = context.read_json("recall", "quality.json")["used"]
    context.write_json("metrics.json", _rounded(means) | {"ap": _rounded(after.ap), "proposals": proposals})
    context.write_json("provenance.json", context.provenance | {"backbone": model["backbone"]})
    context.write_plot("precision_recall", ("recall", "precision"), _mean_curve(after))
    training = [sample for sample, _ in read_labelled(context, "train")]
    too_small = context.read_json("scale", "objects.json")["too_small"] if "scale" in context.job.needs else 0
    context.write_json("diagnosis.json", diagnose(after.ap, training, proposals["recall"], too_small))
    for note in coco_notes(samples):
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
