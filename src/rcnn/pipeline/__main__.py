"""The commands that the Snakefile and `dvc.yaml` run, through `workflow/pipeline.sh`."""

import argparse
import os
from pathlib import Path

from rcnn.errors import RcnnError, exit_on_error
from rcnn.files import write_atomically
from rcnn.parallel import available_cores
from rcnn.params.loading import load_params
from rcnn.pipeline import dvc
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.plan import Plan, make_plan
from rcnn.pipeline.results import publish
from rcnn.pipeline.snakemake import marker, side_params
from rcnn.pipeline.sources import Sources
from rcnn.pipeline.table import STAGES
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say


def job(workspace: Workspace, target: str, workers: int) -> None:
    ensure(target.removeprefix(marker("")), workspace, workers)
    write_atomically(workspace.root / target, "")


def results(workspace: Workspace, target: str, workers: int) -> None:
    """Snakemake's last job. It reads the parameters afresh, so `dvc.lock` records only what they really give."""
    folder = workspace.root / target
    main = folder == workspace.results
    plan = make_plan(
        load_params(workspace.params_file if main else side_params(workspace, folder)), workspace
    )
    if plan.unfinished():
        raise RcnnError("The parameters, code or data changed during the run. Run again.")
    for each in STAGES.values():
        publish(plan, each, folder, workers)
    if main and dvc.uses_dvc(workspace) and "DVC_STAGE" not in os.environ:
        dvc.commit(plan)
    say(
        f"The metrics are in {Path(target, 'metrics.json')}, and the report in {Path(target, 'report/report.html')}."
    )


def inputs(workspace: Workspace, target: str, workers: int) -> None:
    dvc.link_inputs(_main_plan(workspace))


def stage(workspace: Workspace, target: str, workers: int) -> None:
    dvc.check_dvc_yaml(workspace, target)
    plan = _main_plan(workspace)
    unfinished = plan.unfinished()
    if unfinished and unfinished[0].stage == target:
        check_disk(plan, unfinished)
    if all(each.stage != target for each in unfinished):
        say(f"{target}: nothing to compute")
    publish(plan, STAGES[target], workspace.results, workers)


def dvc_yaml(workspace: Workspace, target: str, workers: int) -> None:
    write_atomically(workspace.root / "dvc.yaml", dvc.dvc_yaml(Sources(workspace.store.memo)))


def _main_plan(workspace: Workspace) -> Plan:
    return make_plan(load_params(workspace.params_file), workspace)


def main() -> None:
    commands = {command.__name__: command for command in (job, results, inputs, stage, dvc_yaml)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("target", nargs="?", default="", help="a job's marker, a results folder or a stage")
    parser.add_argument("--threads", type=int, default=available_cores())
    arguments = parser.parse_args()
    with exit_on_error():
        workers = min(arguments.threads, available_cores())
        commands[arguments.command](Workspace.of_workflow(), arguments.target, workers)


if __name__ == "__main__":
    main()
