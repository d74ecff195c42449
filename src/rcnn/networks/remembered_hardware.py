"""What this machine can run, known without importing torch."""

import json
import os
import platform
import subprocess
import sys
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rcnn.digests import Memo
from rcnn.errors import RcnnError
from rcnn.networks.hardware import Gpu, Hardware
from rcnn.sources import PACKAGE


class RememberedHardware(Hardware):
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
    installed = [path.stat().st_mtime_ns for path in (Path(torch.origin), PACKAGE / "networks/hardware.py")]
    stamp = [booted, *installed, os.environ.get("CUDA_VISIBLE_DEVICES")]

    def probe(_: object) -> dict[str, Any]:
        code = (
            "import json; from rcnn.networks.hardware import Hardware; here = Hardware(); "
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
