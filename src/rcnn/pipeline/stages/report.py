"""Stage: the HTML page."""

from pathlib import PurePath

from rcnn.evaluation.stored_detections import WITH_BBOX, WITHOUT_BBOX, load_detections
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import read_labelled
from rcnn.report.page import render_report
from rcnn.report.results import RunResults


def run(context: Context) -> None:
    (context.output / "report.html").write_text(render_report(run_results(context)), encoding="utf-8")


def run_results(context: Context) -> RunResults:
    params, dataset = context.params, context.read_json("dataset", "summary.json")
    detections, model = load_detections(context.need("detect") / WITH_BBOX)
    return RunResults(
        title=f"{PurePath(params.dataset.source).name}: {dataset['splits']['train']} to {dataset['splits']['test']}",
        synthetic=dataset["synthetic"],
        classes=model["classes"],
        samples=[sample for sample, _ in read_labelled(context, "test", with_paths=True)],
        detections=detections,
        detections_without_bbox=load_detections(context.need("detect") / WITHOUT_BBOX)[0],
        iou=params.evaluate.iou,
        metrics=context.read_json("evaluate", "metrics.json"),
        proposal_curve=context.read_json("recall", "quality.json")["curve"],
        params=params.model_dump(mode="json", by_alias=True, exclude={"run"}),
        provenance=context.read_json("evaluate", "provenance.json"),
        notes=dataset["notes"] + context.read_json("evaluate", "diagnosis.json"),
        **context.read_json("model", "training.json"),
    )
