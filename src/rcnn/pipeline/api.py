"""Training from Python or the command line: the workflow's stages and store, without a workflow engine."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rcnn.detector.model import FILE_NAME, Model
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.parallel import available_cores
from rcnn.params.block import validate
from rcnn.params.loading import merge, preset_values
from rcnn.params.schema import Params
from rcnn.pipeline.digests import digest
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.plan import make_plan
from rcnn.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Training:
    model: Path  # for `Detector.load`
    report: Path
    metrics: dict[str, Any]  # as in results/metrics.json
    dataset: dict[str, Any]  # splits, images and notes


def train(
    dataset: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    preset: str = "modern",
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> Training:
    """Train on a VOC, COCO or YOLO folder, test, and write the model to `out` and a report beside it.

    `settings` override the preset, as in `{"svm.c": 0.01}`. Finished stages are kept in `.rcnn/` and reused.
    """
    values = preset_values(preset)
    source = os.fspath(dataset)
    values["dataset"] = {"source": os.path.join(".", source) if Path(source).is_dir() else source}  # noqa: PTH118
    params = validate(Params, merge(values, settings or {}))
    model = _destination(Path(out))

    workspace = Workspace.here()
    write_atomically(workspace.state / ".gitignore", "*\n")
    plan = make_plan(params, workspace)
    check_disk(plan, plan.unfinished())
    for job in plan.results.values():
        ensure(job.id, workspace, workers or available_cores())

    report = model.with_name(f"{model.stem}.report.html")
    write_atomically(model, (plan.folder("model") / FILE_NAME).read_bytes())
    write_atomically(report, (plan.folder("report") / "report.html").read_bytes())
    write_atomically(workspace.trained / f"{digest(str(model.resolve()))}.json", json.dumps(list(plan.jobs)))
    return Training(
        model, report, plan.read_json("evaluate", "metrics.json"), plan.read_json("dataset", "summary.json")
    )


def _destination(out: Path) -> Path:
    """Checked before the work, not after it."""
    file = out / FILE_NAME if out.is_dir() else out
    if file.exists():
        try:
            Model.load(file)
        except RcnnError as error:
            raise RcnnError(
                f"Only a model is overwritten, and {error}. Delete it or choose another name."
            ) from None
    file.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(file.parent, os.W_OK):
        raise RcnnError(f"Cannot write the model to {file.parent}")
    return file
