"""A run's report: one HTML page that needs no other file, no network and no script."""

from typing import Any

from matplotlib.figure import Figure

from rcnn.evaluation.average_precision import Evaluation, evaluate
from rcnn.evaluation.bootstrap import RESAMPLES, map_interval, paired_difference
from rcnn.evaluation.error_types import worst_false_positives, worst_misses
from rcnn.evaluation.object_sizes import ap_by_size
from rcnn.evaluation.threshold import at_threshold, choose_threshold, commonest_confusions, crossed_f1
from rcnn.report import figures, gallery
from rcnn.report.html import render
from rcnn.report.results import RunResults

CLOSE_UPS, WHOLE_IMAGES = 6, 9
MOST_IN_MATRIX, MOST_CONFUSIONS = 30, 20
MANY_OBJECTS = 50_000  # from here on resampling is slow, and the intervals too narrow to need much of it


def render_report(run: RunResults) -> str:
    """The same page for the same results. Samples without image files give a page without photos."""
    result = evaluate(run.samples, run.detections, run.classes, run.iou)
    before = evaluate(run.samples, run.detections_without_bbox, run.classes, run.iou)
    objects = sum(curve.objects for curve in result.curves.values())
    resamples = RESAMPLES if objects < MANY_OBJECTS else RESAMPLES // 5
    kept = at_threshold(result, choose_threshold(result))
    return render(
        "page.html",
        run=run,
        result=result,
        before=before,
        ranking=figures.best_first(result.ap),
        objects=objects,
        interval=map_interval(result, resamples=resamples),
        gain=paired_difference(result, before, resamples=resamples),
        resamples=resamples,
        kept=kept,
        crossed_f1=crossed_f1(result),
        confusions=commonest_confusions(kept, MOST_CONFUSIONS),
        shows_matrix=len(kept["classes"]) <= MOST_IN_MATRIX,
        notes=list(dict.fromkeys([*run.notes, *result.notes])),
        figures=_figures(run, result, before),
        photos=_photos(run, result, kept["threshold"])
        if all(sample.path for sample in run.samples)
        else None,
    )


def _figures(run: RunResults, result: Evaluation, before: Evaluation) -> dict[str, Figure | None]:
    synthetic, coverage = run.synthetic, run.proposal_curve
    return {
        "ap": figures.ap_by_class(result.ap, before.ap, synthetic=synthetic),
        "errors": figures.error_types(result, synthetic=synthetic),
        "curves": figures.pr_curves(result, before, synthetic=synthetic),
        "sizes": figures.ap_by_size(ap_by_size(result), synthetic=synthetic),
        "proposals": figures.proposal_curve(coverage, synthetic=synthetic) if coverage else None,
        "mining": figures.mining_progress(run.mining, synthetic=synthetic) if run.mining else None,
        "loss": figures.finetune_loss(run.losses, synthetic=synthetic) if run.losses else None,
    }


def _photos(run: RunResults, result: Evaluation, threshold: float) -> dict[str, Any]:
    errors, misses = worst_false_positives(result, CLOSE_UPS), worst_misses(result, CLOSE_UPS)
    return {
        "false": [gallery.false_positive(run.samples[error.image], error) for error in errors],
        "missed": [gallery.miss(run.samples[missed.image], missed) for missed in misses],
        "whole": gallery.whole_images(run.samples, result, threshold, WHOLE_IMAGES),
    }
