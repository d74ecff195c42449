"""Studies under Snakemake: all variants form one graph, and a last job writes the tables and figures."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd

from rcnn.digests import digest
from rcnn.files import write_atomically
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.pruning import keep_for
from rcnn.pipeline.snakemake import overrides, sync_markers
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say
from rcnn.studies.definition import Study, plan_study
lazy from rcnn.evaluation.detection_files import spreadsheet_text
lazy from rcnn.report.figures import to_svg
lazy from rcnn.studies.figure import study_figure
lazy from rcnn.studies.findings import findings
lazy from rcnn.studies.table import study_rows


def prepare_studies(config: Mapping[str, Any]) -> tuple[list[str], str]:
    """Returns the markers of the jobs of the studies in `config["study"]`, and the file to `write_studies` from."""
    workspace = Workspace.of_workflow()
    plans = [plan for study in _plan(config, workspace) for plan in study.runs]
    markers, _ = sync_markers(plans)
    request = f".rcnn/studies/{digest(config)}.json"
    write_atomically(workspace.root / request, json.dumps(config))
    return markers, request


def write_studies(request: str) -> None:
    workspace = Workspace.of_workflow()
    for study in _plan(json.loads(Path(request).read_bytes()), workspace):
        jobs = [job.id for plan in study.runs for job in plan.results.values()]
        for job in jobs:
            ensure(job, workspace, workers=1)
        table = pd.DataFrame(study_rows(study))
        text = table.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell).to_csv(
            index=False
        )
        write_atomically(workspace.root / f"{study.stem}.csv", text)
        write_atomically(workspace.root / f"{study.stem}.svg", to_svg(study_figure(table, study.file)))
        keep_for(workspace.root / f"{study.stem}.csv", jobs, workspace)
        say(
            f"{table.iloc[:, : 9 if 'seeds' in table else 8].to_string(index=False)}\n{findings(table, study.file)}"
        )
        say(f"Written to {study.stem}.csv and .svg")


def _plan(config: Mapping[str, Any], workspace: Workspace) -> list[Study]:
    names = config["study"] if isinstance(config["study"], list) else str(config["study"]).split(",")
    return [plan_study(name.strip(), workspace, overrides(config)) for name in names]
