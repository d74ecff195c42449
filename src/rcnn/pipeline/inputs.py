"""Fingerprints of what a run takes from outside: the dataset, the weights and the machine."""

import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import asdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rcnn.data.downloads import DOWNLOADS
from rcnn.data.files import dataset_files
from rcnn.errors import RcnnError
from rcnn.features.hardware import Gpu, Hardware
from rcnn.features.runtime import choose_runtime
from rcnn.params.schema import Params
from rcnn.pipeline.digests import Memo, digest
from rcnn.pipeline.sources import PACKAGE
from rcnn.pipeline.workspace import Workspace

SCENES = "scenes"


def dataset_folder(params: Params, workspace: Workspace) -> Path | None:
    """The user's folder, or None for a dataset that is generated or downloaded."""
    source = params.dataset.source
    return None if source == SCENES or source in DOWNLOADS else workspace.resolve(source)


def weights_file(params: Params, workspace: Workspace) -> Path | None:
    if params.features.weights in ("pretrained", "random"):
        return None
    file = workspace.resolve(params.features.weights)
    if not file.is_file():
        raise RcnnError(
            f"features.weights: there is no file {file}. Give a weights file, pretrained or random."
        )
    return file


def fingerprints(params: Params, workspace: Workspace) -> dict[str, Any]:
    """By content, so that moving or renaming a folder or file changes nothing."""
    memo = workspace.store.memo
    folder, file = dataset_folder(params, workspace), weights_file(params, workspace)
    runtime = choose_runtime(params.features, _RememberedHardware(memo))
    return {
        "dataset": digest(memo.files(folder, dataset_files(folder))) if folder else params.dataset.source,
        "weights": memo.files(file.parent, [file.name])[file.name] if file else params.features.weights,
        "runtime": asdict(runtime) | {"device": runtime.device.partition(":")[0]},  # any of the GPUs will do
    }


class _RememberedHardware(Hardware):
    def __init__(self, memo: Memo) -> None:
        self.ask = cache(lambda: _hardware(memo))

    def precisions(self) -> list[str]:
        return self.ask()["precisions"]

    def gpus(self, device: str = "cuda") -> list[Gpu]:
        return [gpu for gpu in self.ask()["gpus"] if device in ("cuda", gpu["device"])]


def _hardware(memo: Memo) -> dict[str, Any]:
    """Asks torch in another process, once for each boot and installation, since importing it takes seconds."""
    torch = find_spec("torch")
    if torch is None or torch.origin is None:
        raise RcnnError("torch is not installed. Run `make setup`, or activate the project's environment.")
    booted = round((time.time() - time.monotonic()) / 600)
    stamp = [booted, Path(torch.origin).stat().st_mtime_ns, os.environ.get("CUDA_VISIBLE_DEVICES")]

    def probe(_: object) -> dict[str, Any]:
        code = (
            "import json; from rcnn.features.hardware import Hardware; here = Hardware(); "
            "print(json.dumps({'precisions': here.precisions(), 'gpus': here.gpus()}))"
        )
        # Started in the package's parent, it imports this very code, installed or not.
        answer = subprocess.run(
            [sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True
        )
        if answer.returncode:
            raise RcnnError(f"torch does not load here:\n{answer.stderr.strip()}")
        return json.loads(answer.stdout.splitlines()[-1])

    return memo.remember(
        f"processor and GPUs of {platform.node()}", [*stamp, os.environ.get("ONEDNN_MAX_CPU_ISA")], probe
    )
