"""Other runs, to compare with: DVC's experiments, and studies."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd
lazy import dvc.api

from rcnn.explore.panels import Shown, show
from rcnn.explore.run import Run
from rcnn.params.block import validate
from rcnn.params.loading import read_values
from rcnn.pipeline.dvc import uses_dvc
from rcnn.studies.definition import StudyFile
from rcnn.studies.figure import study_figure
from rcnn.studies.findings import findings

SCORES = ["map", "map_without_bbox", "coco_ap"]


@dataclass(frozen=True)
class Finding:
    study: str
    text: str

    def _repr_html_(self) -> str:
        return f"<h3>{escape(self.study)}</h3><p>{escape(self.text)}</p>"


def experiments(run: Run) -> pd.DataFrame:
    """This run and the DVC experiments on the current commit, with the parameters in which they differ."""
    workspace = run.plan.workspace
    if not uses_dvc(workspace):
        return pd.DataFrame([run.results.metrics], ["workspace"])[SCORES]
    table = pd.DataFrame(dvc.api.exp_show(str(workspace.root)))
    table.index = pd.Index(table["Experiment"].fillna(table["rev"]), name=None)
    table = table[table["Experiment"].notna() | (table["rev"] == "workspace")]
    blocks = tuple(f"{block}." for block in run.results.params)
    settings = [
        name for name in table if name.startswith(blocks) and not name.endswith(("mabo", "recall", ".boxes"))
    ]
    return table[[name for name in settings if table[name].astype(str).nunique() > 1] + SCORES]


def studies(run: Run) -> Iterator[Finding | Shown]:
    """The finding and the figure of each table in `results/studies/` whose study is still in `workflow/studies/`."""
    root = run.plan.workspace.root
    for path in sorted(root.glob("results/studies/*/*.csv")):
        if (file := root / f"workflow/studies/{path.stem}.yaml").is_file():
            table = pd.read_csv(path, dtype={"variant": str}, keep_default_na=False, na_values=[""])
            study = validate(StudyFile, read_values(file))
            yield Finding(path.stem, findings(table, study))
            yield show(study_figure(table, study))
