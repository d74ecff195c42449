"""DVC's view of a run: the files through which it watches code and data, and `dvc.lock`."""

import json
import logging
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

lazy import psutil
lazy from dvc.exceptions import DvcException
lazy from dvc.repo import Repo

from rcnn.data.files import dataset_files
from rcnn.digests import digest, file_digest
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.graph import ABOUT
from rcnn.pipeline.inputs import USER_INPUTS, user_files, user_paths
from rcnn.pipeline.plan import Plan
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say
from rcnn.sources import Sources

# Git has these two folders, since DVC's dry runs fail on a dependency that does not exist yet.
INPUTS, LINKS = "results/inputs", "workflow/links"
LINKED = ".rcnn/linked"  # git does not have this, so that every new checkout writes those two again


def write_inputs(plan: Plan) -> None:
    """DVC can depend only on paths. So each stage gets a file about its code, and each of the user's files a link."""
    root, paths = plan.workspace.root, user_paths(plan.params)
    for stage in ABOUT:
        jobs = plan.of_stage(stage)
        about = (
            {"code": digest(jobs[0].sources), "runtime": jobs[0].inputs.get("runtime")} if jobs else "skipped"
        )
        write_atomically(root / INPUTS / stage, json.dumps(about) + "\n")
    for name in USER_INPUTS:
        write_atomically(link := root / LINKS / name, "The run has no such file.\n")
        if name in paths:
            given, target = Path(paths[name]), plan.workspace.resolve(paths[name])
            relative = not paths[name].startswith(("/", "~"))
            if relative and not (root / given).exists():  # in a temporary copy, which has only what git has
                (root / given).parent.mkdir(parents=True, exist_ok=True)
                (root / given).symlink_to(target)
            link.unlink()
            link.symlink_to("../.." / given if relative else target)
    write_atomically(root / LINKED, f"{LINKS} is set up for this checkout.\n")


def is_forced() -> bool:
    """DVC does not tell a stage about `--force`, so this reads DVC's own command line."""
    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            if {"repro", "exp"} & set(words := process.cmdline()):
                return any(
                    re.fullmatch(r"--force(-downstream)?|-[ikpqsvPR]*f[ikpqsvPR]*", word) for word in words
                )
    return False


def recheck_linked_folders(plan: Plan) -> None:
    """DVC does not look into linked folders within a dataset. Disturbing `inputs` makes it ask every time."""
    folder = user_files(plan.params, plan.workspace).get("dataset")
    if folder is None:
        return
    holders = {Path(name) for name in {name.rpartition("/")[0] for name in dataset_files(folder)}}
    parents = {parent for holder in holders for parent in (holder, *holder.parents) if parent.name}
    if linked := [parent for parent in parents if (folder / parent).is_symlink()]:
        say(f"DVC cannot watch the link {folder / min(linked)}, so it will check the dataset on every run.")
        with (plan.workspace.root / INPUTS / "dataset").open("a") as file:
            file.write("\n")


def uses_dvc(workspace: Workspace) -> bool:
    """Not in a tree without git, such as an unpacked zip file."""
    return (
        (workspace.root / ".git").exists() and (workspace.root / ".dvc").is_dir() and bool(find_spec("dvc"))
    )


def is_committed(plan: Plan) -> bool:
    with suppress(OSError):
        return (plan.workspace.state / "committed").read_text() == _state(plan)
    return not uses_dvc(plan.workspace)


def commit(plan: Plan) -> None:
    """Record the published results in `dvc.lock`, so that DVC sees nothing to do."""
    logging.getLogger("dvc").setLevel(logging.WARNING)
    write_inputs(plan)
    try:
        with Repo(str(plan.workspace.root)) as repo, repo.scm_context(quiet=True):
            changed = repo.status(["inputs", *ABOUT])
            for stage in ("inputs", *ABOUT):
                if stage in changed:
                    repo.commit(stage, force=True)
    except DvcException as error:
        raise RcnnError(f"The results are complete, but DVC could not record them: {error}") from None
    recheck_linked_folders(plan)
    write_atomically(plan.workspace.state / "committed", _state(plan))
    say("dvc.lock is up to date.")


def _state(plan: Plan) -> str:
    root = plan.workspace.root
    files = ["dvc.lock", "dvc.yaml", "params.yaml", LINKED, *(f"{INPUTS}/{stage}" for stage in ABOUT)]
    links = [str(link.readlink()) for name in USER_INPUTS if (link := root / LINKS / name).is_symlink()]
    keys, code = [job.id for job in plan.results.values()], Sources(plan.workspace.store.memo).files
    return digest([[file_digest(root / name) for name in files], links, keys, code])
