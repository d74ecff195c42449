"""Fingerprints of what a run takes from outside: the dataset, the weights, a file of proposals and the machine."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rcnn.data.downloads import DOWNLOADS
from rcnn.data.files import dataset_files
from rcnn.digests import digest
from rcnn.errors import RcnnError
from rcnn.methods import method_of
from rcnn.networks.remembered_hardware import RememberedHardware
from rcnn.params.schema import Params
from rcnn.pipeline.workspace import Workspace

SCENES = "scenes"
USER_INPUTS = ("dataset", "weights", "proposals")


def user_paths(params: Params) -> dict[str, str]:
    """By input, as typed. What is generated, downloaded or searched for has none."""
    source, weights = params.dataset.source, params.features.weights
    paths = {
        "dataset": None if source == SCENES or source in DOWNLOADS else source,
        "weights": None if weights in ("pretrained", "random") else weights,
        "proposals": params.proposals.file,
    }
    return {name: path for name, path in paths.items() if path}


def user_files(params: Params, workspace: Workspace) -> dict[str, Path]:
    files = {name: workspace.resolve(path) for name, path in user_paths(params).items()}
    for name, key, others in (
        ("weights", "features.weights", "pretrained or random"),
        ("proposals", "proposals.file", "or null"),
    ):
        if name in files and not files[name].is_file():
            raise RcnnError(f"{key}: there is no file {files[name]}. Give a {name} file, {others}.")
    return files


def fingerprints(params: Params, workspace: Workspace) -> dict[str, Any]:
    """By content, so that moving or renaming a folder or file changes nothing."""
    memo, files = workspace.store.memo, user_files(params, workspace)
    runtime = method_of(params.features).runtime_for(params.features, RememberedHardware(memo))
    folder = files.pop("dataset", None)
    return {
        "dataset": digest(memo.files(folder, dataset_files(folder))) if folder else params.dataset.source,
        "weights": params.features.weights,
        **{name: memo.files(file.parent, [file.name])[file.name] for name, file in files.items()},
        "runtime": asdict(runtime) | {"device": runtime.device.partition(":")[0]},  # any of the GPUs will do
    }
