"""DVC's view of the pipeline: `dvc.yaml`, the links through which it watches inputs, and `dvc.lock`."""

import io
import json
import logging
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
lazy from dvc.exceptions import DvcException
lazy from dvc.repo import Repo

from rcnn.data.files import dataset_files
from rcnn.errors import RcnnError
from rcnn.files import write_atomically
from rcnn.params.loading import read_values
from rcnn.pipeline.digests import digest, file_digest
from rcnn.pipeline.inputs import dataset_folder, weights_file
from rcnn.pipeline.plan import Plan
from rcnn.pipeline.results import KEYS
from rcnn.pipeline.sources import Sources
from rcnn.pipeline.table import STAGES, Stage
from rcnn.pipeline.workspace import Workspace
from rcnn.progress import say

COMMAND = "sh workflow/pipeline.sh"
LINKS = ".rcnn/inputs"
WATCHED = {
    "dataset": ("dataset.json", "dataset"),
    "weights": ("network.json", "network"),
    "runtime": ("network.json",),
}
UNCACHED = {"cache": False, "persist": True}
METRICS = ("metrics.json", "recall.json")
PLOTS = {
    "precision_recall": {
        "x": "recall",
        "y": "precision",
        "title": "Precision against recall, mean of the classes",
    },
    "recall": {"x": "boxes", "y": "recall", "title": "Recall against proposals an image"},
    "mining": {"x": "images", "y": "objective", "title": "SVM objective during mining, sum of the classes"},
    "loss": {"x": "step", "y": "loss", "title": "Fine-tuning loss"},
}
HEADER = """\
# Generated from src/rcnn/pipeline/table.py by `make dvc.yaml`. docs/experiments.md explains the design.
# `persist` turns DVC's run cache off: the store does that work, and checks for damage.
"""


def dvc_yaml(sources: Sources) -> str:
    inputs = {
        "desc": "Point DVC at the dataset and the weights, and find the device",
        "cmd": f"{COMMAND} inputs",
        "params": ["dataset", "features"],
        "outs": [{f"{LINKS}/{name}.json": dict(UNCACHED)} for name in ("dataset", "network")],
    }
    document = {
        "stages": {"inputs": inputs} | {name: _stage(stage, sources) for name, stage in STAGES.items()},
        "metrics": [f"results/{name}" for name in METRICS],
        "plots": [{f"results/plots/{name}.csv": plot} for name, plot in PLOTS.items()],
    }
    text, yaml = io.StringIO(), YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 120
    yaml.dump(document, text)
    return HEADER + text.getvalue()


def check_dvc_yaml(workspace: Workspace, stage: str) -> None:
    """A file that a stage has begun to import must be listed, or DVC would overlook its next change."""
    path, store = workspace.root / "dvc.yaml", workspace.store

    def dependencies(_: object) -> dict[str, list[str]]:
        return {name: entry.get("deps", []) for name, entry in read_values(path)["stages"].items()}

    listed = store.memo.remember("dvc.yaml", file_digest(path), dependencies)[stage]
    if missing := set(_stage(STAGES[stage], Sources(store.memo))["deps"]) - set(listed):
        raise RcnnError(f"dvc.yaml does not list {min(missing)} for {stage}. Run `make dvc.yaml`.")


def link_inputs(plan: Plan) -> None:
    """DVC can depend only on paths that exist, and `scenes` or `pretrained` is none. So it depends on links."""
    workspace, params = plan.workspace, plan.params
    folder = workspace.root / LINKS
    network = {"weights": params.features.weights, "runtime": plan.results["detect"].inputs["runtime"]}
    source = params.dataset.source
    for name, description, given, target in (
        ("dataset", {"source": source}, source, dataset_folder(params, workspace)),
        ("network", network, params.features.weights, weights_file(params, workspace)),
    ):
        (folder / name).unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(_link(target, given, folder) if target else f"{name}.json")
        write_atomically(folder / f"{name}.json", json.dumps(description) + "\n")


def recheck_linked_folders(plan: Plan) -> None:
    """DVC does not look into linked folders within a dataset. Disturbing `inputs` makes it ask every time."""
    folder = dataset_folder(plan.params, plan.workspace)
    if folder is None:
        return
    holders = {Path(name) for name in {name.rpartition("/")[0] for name in dataset_files(folder)}}
    parents = {parent for holder in holders for parent in (holder, *holder.parents) if parent.name}
    if linked := [parent for parent in parents if (folder / parent).is_symlink()]:
        say(f"DVC cannot watch the link {folder / min(linked)}, so it will check the dataset on every run.")
        with (plan.workspace.root / LINKS / "dataset.json").open("a") as file:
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
    link_inputs(plan)
    try:
        for stage in STAGES:
            check_dvc_yaml(plan.workspace, stage)
        with Repo(str(plan.workspace.root)) as repo, repo.scm_context(quiet=True):
            changed = repo.status(["inputs", *STAGES])
            for stage in ("inputs", *STAGES):
                if stage in changed:
                    repo.commit(stage, force=True)
    except DvcException as error:
        raise RcnnError(f"The results are complete, but DVC could not record them: {error}") from None
    recheck_linked_folders(plan)
    write_atomically(plan.workspace.state / "committed", _state(plan))
    say("dvc.lock is up to date.")


def _link(target: Path, given: str, folder: Path) -> str:
    """A path that was given as relative stays so, or a copy of the workspace would watch the original's data."""
    if given.startswith(("/", "~")):
        return str(target)
    return os.path.relpath(target.parent.resolve() / target.name, folder.resolve())


def _state(plan: Plan) -> str:
    root = plan.workspace.root
    files = ("dvc.lock", "dvc.yaml", "params.yaml", f"{LINKS}/dataset.json", f"{LINKS}/network.json")
    keys = [job.id for job in plan.results.values()]
    # The lock also lists the code of skipped stages, which have no key.
    code = Sources(plan.workspace.store.memo).digests
    return digest([[file_digest(root / name) for name in files], keys, code])


def _stage(stage: Stage, sources: Sources) -> dict[str, Any]:
    upstream = [need.partition("/")[0] for need in stage.needs]
    deps = [f"results/{KEYS}/{name}" for name in dict.fromkeys(["dataset", *upstream]) if name != stage.name]
    deps += dict.fromkeys(f"{LINKS}/{name}" for wanted in stage.inputs for name in WATCHED.get(wanted, ()))
    # Whole blocks, so that a params.yaml may leave keys out.
    blocks = [key.partition(".")[0] for key in stage.params] + list(stage.switched_by)
    return {
        "desc": stage.about,
        "cmd": f"{COMMAND} stage {stage.name}",
        "deps": deps + [(Path("src/rcnn") / name).as_posix() for name in sources.files(stage.name)],
        **({"params": list(dict.fromkeys(blocks))} if blocks else {}),
        "outs": [
            f"results/{stage.name}",
            {f"results/{KEYS}/{stage.name}": dict(UNCACHED)},
            *({f"results/{name}": {"cache": False}} for name in stage.exports),
        ],
    }
