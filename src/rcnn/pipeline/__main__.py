"""The commands that the Snakefile and `dvc.yaml` run, through `workflow/pipeline.sh`."""

import argparse
import os
from collections.abc import Iterable

from rcnn.errors import RcnnError, exit_on_error
from rcnn.files import write_atomically
from rcnn.graph import ABOUT
from rcnn.parallel import available_cores
from rcnn.params.loading import load_params
from rcnn.pipeline import dvc
from rcnn.pipeline.disk import check_disk
from rcnn.pipeline.dvc_cache import drop_damaged_copies
from rcnn.pipeline.dvc_yaml import generate_dvc_yaml
from rcnn.pipeline.execution import ensure
from rcnn.pipeline.plan import Plan, make_plan, plan_workflow
from rcnn.pipeline.results import KEYS, is_published, publish
from rcnn.pipeline.snakemake import FORCED, marker, side_params
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say
from rcnn.start_up import defer_garbage_collection

CHANGED = "The parameters, code or data changed during the run. Run again."


def job(workspace: Workspace, target: str, workers: int) -> None:
    ensure(target.removeprefix(marker("")), workspace, workers, force=os.environ.get(FORCED) == "yes")
    write_atomically(workspace.root / target, "")


def results(workspace: Workspace, target: str, workers: int) -> None:
    """Snakemake's last job. It reads the parameters afresh, so `dvc.lock` records only what they really give."""
    folder = workspace.root / target
    main = folder == workspace.results
    plan = (
        plan_workflow(workspace)
        if main
        else make_plan(load_params(side_params(workspace, folder)), workspace)
    )
    if plan.unfinished():
        raise RcnnError(CHANGED)
    commits = main and dvc.uses_dvc(workspace) and "DVC_STAGE" not in os.environ
    for each in ABOUT:
        if not is_published(plan, each, folder):
            publish(plan, each, folder, workers)
            if commits:
                drop_damaged_copies(workspace, folder / each, workers)
    if commits:
        dvc.commit(plan)
        _withdraw_if_changed(plan, ABOUT)
    say(f"The metrics are in {target}/metrics.json, and the report in {target}/report/report.html.")


def inputs(workspace: Workspace, target: str, workers: int) -> None:
    dvc.write_inputs(plan_workflow(workspace))


def stage(workspace: Workspace, target: str, workers: int) -> None:
    plan = plan_workflow(workspace)
    unfinished = plan.unfinished()
    if unfinished and unfinished[0].stage == target:
        check_disk(plan, unfinished)
    if dvc.is_forced():
        for job_id in (job_id for job_id, each in plan.jobs.items() if each.stage == target):
            ensure(job_id, workspace, workers, force=True)
    elif all(each.stage != target for each in unfinished):
        say(f"{target}: nothing to compute")
    publish(plan, target, workspace.results, workers)
    drop_damaged_copies(workspace, workspace.results / target, workers)
    if target == "dataset":
        dvc.recheck_linked_folders(plan)
    _withdraw_if_changed(plan, [target])


def dvc_yaml(workspace: Workspace, target: str, workers: int) -> None:
    write_atomically(workspace.root / "dvc.yaml", generate_dvc_yaml())


def _withdraw_if_changed(plan: Plan, stages: Iterable[str]) -> None:
    """DVC records the files as they are after a stage has run, which may not be how the stage found them."""
    now = plan_workflow(plan.workspace)
    changed = [
        each for each in stages if [j.id for j in now.of_stage(each)] != [j.id for j in plan.of_stage(each)]
    ]
    for each in changed:
        (plan.workspace.results / KEYS / each).unlink()
    if changed:
        raise RcnnError(CHANGED)


def main() -> None:
    commands = {command.__name__: command for command in (job, results, inputs, stage, dvc_yaml)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("target", nargs="?", default="", help="a job's marker, a results folder or a stage")
    parser.add_argument("--threads", type=int, default=available_cores())
    arguments = parser.parse_args()
    defer_garbage_collection()
    with exit_on_error():
        workers = min(arguments.threads, available_cores())
        commands[arguments.command](Workspace.of_workflow(), arguments.target, workers)


if __name__ == "__main__":
    main()
