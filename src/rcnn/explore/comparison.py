"""Other runs, to compare with: DVC's experiments, and studies."""

import pandas as pd

from rcnn.explore.panels import Shown, show
from rcnn.explore.run import Run
from rcnn.params.block import validate
from rcnn.params.loading import read_values
from rcnn.pipeline.dvc import uses_dvc
from rcnn.studies.definition import StudyFile
from rcnn.studies.figure import study_figure

SCORES = ["map", "map_without_bbox", "coco_ap"]


def experiments(run: Run) -> pd.DataFrame:
    """This run and the DVC experiments on the current commit, with the parameters in which they differ."""
    workspace = run.plan.workspace
    if not uses_dvc(workspace):
        return pd.DataFrame([run.results.metrics], ["workspace"])[SCORES]
    import dvc.api

    table = pd.DataFrame(dvc.api.exp_show(str(workspace.root)))
    table.index = pd.Index(table["Experiment"].fillna(table["rev"]), name=None)
    table = table[table["Experiment"].notna() | (table["rev"] == "workspace")]
    blocks = tuple(f"{block}." for block in run.results.params)
    settings = [
        name for name in table if name.startswith(blocks) and not name.endswith(("mabo", "recall", ".boxes"))
    ]
    return table[[name for name in settings if table[name].astype(str).nunique() > 1] + SCORES]


def study(run: Run, dataset: str, name: str) -> Shown:
    """The figure of `results/studies/DATASET/NAME.csv`."""
    root = run.plan.workspace.root
    table = pd.read_csv(
        root / f"results/studies/{dataset}/{name}.csv",
        dtype={"variant": str},
        keep_default_na=False,
        na_values=[""],
    )
    return show(study_figure(table, validate(StudyFile, read_values(root / f"workflow/studies/{name}.yaml"))))
