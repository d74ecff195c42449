"""Running an audit's stages, in the store that `rcnn train` uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.opinions import Opinion, load_opinions
from rcnn.graph import SPLITS, auditing
from rcnn.methods import method_of
from rcnn.parallel import available_cores
from rcnn.pipeline.api import open_workspace, params_for
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.listings import read_labelled
from rcnn.pipeline.plan import make_plan
from rcnn.pipeline.pruning import keep_for


@dataclass(frozen=True)
class CrossValidation:
    samples: list[Sample]  # every image of the dataset
    opinions: list[Opinion]  # one for each, from the head that did not learn from it
    classes: list[str]
    notes: list[str]


def cross_validate(dataset: Path, preset: str, settings: Mapping[str, Any], output: Path) -> CrossValidation:
    """Pruning keeps the stored work for as long as the file `output` exists."""
    if not dataset.is_dir():
        raise RcnnError(f"The dataset {dataset} is not a folder")
    params = params_for(dataset, preset, settings)
    if not params.proposals.learned or (params.model.scores, params.model.boxes) != ("softmax", "head"):
        raise RcnnError(
            "An audit trains heads alone, so it needs proposals.mode=learned, model.scores=softmax and "
            "model.boxes=head, as the default preset has them."
        )
    workspace = open_workspace()
    with workspace.claims.running():
        plan = make_plan(params, workspace, auditing(method_of(params.features).list_stages(params)))
        check_disk(plan, plan.unfinished())
        for job in plan.results.values():
            ensure(job.id, workspace, available_cores())
        keep_for(output, plan.jobs, workspace)
        folds = [load_opinions(plan.folder(job.name)) for job in plan.of_stage("fold")]
        opinions = {key: opinion for own, _ in folds for key, opinion in own.items()}
        context = plan.context("fold/1")
        samples = [sample for split in SPLITS for sample, _ in read_labelled(context, split, with_paths=True)]
        notes = plan.read_json("dataset", "summary.json")["notes"]
    return CrossValidation(samples, [opinions[sample.id] for sample in samples], folds[0][1], notes)
