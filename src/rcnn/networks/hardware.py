"""What this machine can run. Asking imports torch; importing this file does not."""

import platform
import warnings
from functools import cache
from typing import TypedDict

lazy import torch

X86 = platform.machine() in ("x86_64", "AMD64")
FIRST_WITH_BFLOAT16 = (8, 0)  # CUDA's compute capability; older GPUs only emulate it


class Gpu(TypedDict):
    device: str  # cuda:0
    problem: str | None  # why it cannot be used
    bfloat16: bool


class Hardware:
    """Each question is asked only when it matters, since a GPU takes a second and some memory to start."""

    def precisions(self) -> list[str]:
        """Those below float32 that the CPU has instructions for."""
        return _cpu_precisions()

    def gpus(self, device: str = "cuda") -> list[Gpu]:
        """All CUDA GPUs, or the one that `device` names."""
        # The count comes from the driver, so it includes GPUs that this torch cannot use.
        names = (f"cuda:{index}" for index in range(torch.cuda.device_count()))
        return [_try_gpu(name) for name in names if device in ("cuda", name)]


@cache
def _try_gpu(device: str) -> Gpu:
    """Only running a kernel shows that torch was built for this GPU, and that the driver is new enough."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the error says the same
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return Gpu(device=device, problem=str(error).strip().partition("\n")[0], bfloat16=False)
    return Gpu(
        device=device, problem=None, bfloat16=torch.cuda.get_device_capability(device) >= FIRST_WITH_BFLOAT16
    )


@cache
def _cpu_precisions() -> list[str]:
    if not torch.backends.mkldnn.is_available():
        return []
    instructions = torch.cpu.get_capabilities()
    # oneDNN also emulates bfloat16 on older AVX-512 processors, more slowly than float32.
    native_bfloat16 = not X86 or instructions.get("avx512_bf16")
    present = {
        "bfloat16": native_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        "int8": instructions.get("avx512_vnni") and _bytes_multiply_exactly(),
        "int8_pairs": instructions.get("avx2"),  # with weights so small that pairs of products fit 16 bits
    }
    return [name for name, found in present.items() if found]


def _bytes_multiply_exactly() -> bool:
    """Where ONEDNN_MAX_CPU_ISA keeps oneDNN from VNNI, its sums saturate at 16 bits."""
    one, geometry, onednn = torch.ones(1), ([1, 1], [0, 0], [1, 1], 1), torch.ops.onednn
    inputs, weights = torch.full((1, 64, 4, 4), 255).byte(), torch.full((1, 64, 1, 1), 127).char()
    packed = onednn.qconv_prepack(weights, one, 1.0, 0, *geometry, None), one, torch.zeros(1).long(), None
    sums = onednn.qconv2d_pointwise(inputs, 1.0, 0, *packed, *geometry, 1.0, 0, torch.float32, "none", [], "")
    return bool(sums.max() == 64 * 255 * 127)
