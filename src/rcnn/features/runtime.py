"""Where networks run and in which precision. Only `probe_hardware` imports torch."""

import platform
from collections.abc import Callable
from dataclasses import dataclass

from rcnn.errors import RcnnError
from rcnn.params.schema import PLAIN_BACKBONES, FeatureParams


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str  # of the backbone
    float_precision: str  # of what is never quantised: training, fc6 and fc7


def probe_hardware() -> list[str]:
    """This machine's GPUs (`cuda`, `mps`), and the precisions that its CPU has instructions for."""
    import torch

    # oneDNN also emulates bfloat16 on older AVX-512 processors, more slowly than float32.
    native_bfloat16 = platform.machine() not in ("x86_64", "AMD64") or torch.cpu._is_avx512_bf16_supported()
    onednn = torch.backends.mkldnn.is_available()
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "bfloat16": onednn and native_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        "int8": onednn and torch.cpu._is_vnni_supported(),
    }
    return [name for name, found in present.items() if found]


def choose_runtime(params: FeatureParams, probe: Callable[[], list[str]] = probe_hardware) -> Runtime:
    """Resolve `auto`. A GPU that is named needs no probe, so a cluster's login node can plan for one."""
    device, precision = params.device, params.precision
    if device == "auto":
        device = (
            "cpu"
            if precision == "int8"
            else "cuda"
            if "cuda" in probe()
            else "mps"
            if "mps" in probe()
            else "cpu"
        )
    if precision == "int8" and (device != "cpu" or "int8" not in probe()):
        raise RcnnError("features.precision: int8 needs an x86 CPU with VNNI instructions; use auto")
    if precision not in ("auto", "int8"):
        return Runtime(device, precision, precision)
    if device != "cpu":
        return Runtime(device, "float16", "float16")
    floats = "bfloat16" if "bfloat16" in probe() else "float32"
    quantised = params.backbone in PLAIN_BACKBONES and params.regions == "warp" and "int8" in probe()
    return Runtime(device, "int8" if quantised else floats, floats)
