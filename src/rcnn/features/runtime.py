"""Where networks run and in which precision. Only `probe_hardware` imports torch."""

import platform
from collections.abc import Callable
from dataclasses import dataclass

lazy import torch

from rcnn.errors import RcnnError
from rcnn.params.schema import PLAIN_BACKBONES, FeatureParams

X86 = platform.machine() in ("x86_64", "AMD64")


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str  # of the backbone
    float_precision: str  # of what is never quantised: training, fc6 and fc7


def probe_hardware() -> list[str]:
    """This machine's GPUs (`cuda`, `mps`), and the precisions that its CPU has instructions for."""
    instructions = torch.cpu.get_capabilities()
    # oneDNN also emulates bfloat16 on older AVX-512 processors, more slowly than float32.
    native_bfloat16 = not X86 or instructions.get("avx512_bf16")
    onednn = torch.backends.mkldnn.is_available()
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "bfloat16": onednn and native_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        "int8": onednn and instructions.get("avx512_vnni") and _bytes_multiply_exactly(),
    }
    return [name for name, found in present.items() if found]


def _bytes_multiply_exactly() -> bool:
    """Where ONEDNN_MAX_CPU_ISA keeps oneDNN from VNNI, its sums saturate at 16 bits."""
    one, geometry, onednn = torch.ones(1), ([1, 1], [0, 0], [1, 1], 1), torch.ops.onednn
    inputs, weights = torch.full((1, 64, 4, 4), 255).byte(), torch.full((1, 64, 1, 1), 127).char()
    packed = onednn.qconv_prepack(weights, one, 1.0, 0, *geometry, None), one, torch.zeros(1).long(), None
    sums = onednn.qconv2d_pointwise(inputs, 1.0, 0, *packed, *geometry, 1.0, 0, torch.float32, "none", [], "")
    return bool(sums.max() == 64 * 255 * 127)


def choose_runtime(params: FeatureParams, probe: Callable[[], list[str]] = probe_hardware) -> Runtime:
    """Resolve `auto`. A GPU that is named needs no probe, so a cluster's login node can plan for one."""
    device, precision = params.device, params.precision
    if device == "auto":
        # Apple's mps must be asked for by name: torch's support for it is the least mature.
        device = "cuda" if precision != "int8" and "cuda" in probe() else "cpu"
    if precision == "int8" and (device != "cpu" or "int8" not in probe()):
        raise RcnnError("features.precision: int8 needs an x86 CPU with VNNI instructions; use auto")
    if precision not in ("auto", "int8"):
        return Runtime(device, precision, precision)
    if device != "cpu":
        return Runtime(device, "float16", "float16")
    floats = "bfloat16" if "bfloat16" in probe() else "float32"
    quantised = params.backbone in PLAIN_BACKBONES and params.regions == "warp" and "int8" in probe()
    return Runtime(device, "int8" if quantised else floats, floats)
