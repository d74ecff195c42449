"""Training from Python or the command line: the workflow's stages and store, without a workflow engine."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rcnn.data.splits import HOLDOUT
from rcnn.detector.model import FILE_NAME
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.graph import SPLITS
from rcnn.outputs import MODEL, REPORT, check_output, write_output
from rcnn.parallel import available_cores
from rcnn.params.block import validate
from rcnn.params.loading import dotted, merge, preset_values
from rcnn.params.schema import Params
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.listings import read_labelled
from rcnn.pipeline.plan import Plan, make_plan
from rcnn.pipeline.pruning import keep_for
from rcnn.pipeline.unused_settings import refuse_unused
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say
lazy from rcnn.shared.duration import expected_seconds

MODEL_SUFFIXES = (".model", ".safetensors")  # left out of the report's name


@dataclass(frozen=True)
class Training:
    model: Path  # for `Detector.load`
    report: Path
    metrics: dict[str, Any]  # as in results/metrics.json
    dataset: dict[str, Any]  # splits, images and notes
    diagnosis: list[str]  # the likely reasons, if the result is poor
    at_threshold: dict[str, Any]  # precision, recall, counting error and confusion at the model's threshold


def train(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    preset: str = "modern",
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> Training:
    """Train on a folder of labelled images, test, and write the model to `out` and a report beside it.

    `settings` override the preset, as in `{"detect.nms_iou": 0.5}`; one that the run cannot use is refused.
    Finished stages are kept in `.rcnn/` and reused.
    """
    settings = dotted(settings or {})
    params = params_for(dataset, preset, settings)
    model, report = _destinations(Path(out))

    workspace = open_workspace()
    with workspace.claims.running():
        plan, workers = make_plan(params, workspace), workers or available_cores()
        check_disk(plan, plan.unfinished())
        ensure(plan.results["dataset"].id, workspace, workers)
        summary = plan.read_json("dataset", "summary.json")
        if "dataset.holdout" in settings and (test := summary["splits"]["test"]) != HOLDOUT:
            raise RcnnError(
                f"dataset.holdout would change nothing, since the run tests on the split {test!r}. "
                f"Leave it out, or also set dataset.test={HOLDOUT}."
            )
        if "scale" in plan.results and not plan.finished(plan.results["model"]):
            _say_duration(plan, workers)
        for job in plan.results.values():
            ensure(job.id, workspace, workers)
        write_output(model, (plan.folder("evaluate") / FILE_NAME).read_bytes(), MODEL)
        keep_for(model, plan.jobs, workspace)
        write_output(report, (plan.folder("report") / "report.html").read_bytes(), REPORT)
        return Training(
            model,
            report,
            plan.read_json("evaluate", "metrics.json"),
            summary,
            plan.read_json("evaluate", "diagnosis.json"),
            plan.read_json("evaluate", "threshold.json"),
        )


def params_for(dataset: str | os.PathLike[str], preset: str, settings: Mapping[str, Any]) -> Params:
    """`settings` have dotted keys."""
    source = os.fspath(dataset)
    source = os.path.join(".", source) if Path(source).is_dir() else source  # noqa: PTH118
    values = preset_values(preset)
    # A preset's splits and sizes are for its own dataset.
    if values.get("dataset", {}).get("source") != source:
        values["dataset"] = {"source": source}
    params = validate(Params, merge(values, settings))
    refuse_unused(settings, [params])
    return params


def open_workspace() -> Workspace:
    workspace = Workspace.here()
    write_atomically(workspace.state / ".gitignore", "*\n")
    return workspace


def _say_duration(plan: Plan, workers: int) -> None:
    ensure(plan.results["scale"].id, plan.workspace, workers)
    features = plan.params.features.model_copy(update=plan.read_json("scale", "features.json"))
    training, test = (
        [sample for sample, _ in read_labelled(plan.context("evaluate"), split)] for split in SPLITS
    )
    if seconds := expected_seconds(
        training, test, features, plan.params.finetune, plan.context("detect").runtime, workers
    ):
        say(f"From nothing, expect roughly {max(1, round(seconds / 60))} min on {workers} cores.")


def _destinations(out: Path) -> tuple[Path, Path]:
    """Of the model and its report, checked before the work."""
    model = out / FILE_NAME if out.is_dir() else out
    name = model.stem if model.suffix in MODEL_SUFFIXES else model.name
    report = model.parent / f"{name}.report.html"
    check_output(model, MODEL)
    check_output(report, REPORT)
    for other in (model.parent / f"{name}{suffix}" for suffix in ("", *MODEL_SUFFIXES)):
        if not model.exists() and other.is_file() and MODEL.recognises(other):
            raise RcnnError(f"{report} is for the model {other}. Choose another name than {model.name}.")
    return model, report
