"""A `Runtime` put into effect in torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rcnn.errors import RcnnError
from rcnn.features.runtime import Runtime, probe_hardware


def open_device(runtime: Runtime) -> torch.device:
    if runtime.device != "cpu" and runtime.device not in probe_hardware():
        raise RcnnError(f"features.device: torch finds no {runtime.device} device here; use auto or cpu")
    return torch.device(runtime.device)


def float_type(runtime: Runtime) -> torch.dtype:
    return getattr(torch, runtime.float_precision)


def linear(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    inferring = torch.is_inference_mode_enabled() and len(rows) > 0
    if inferring and rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # oneDNN, which convolutions use anyway, is over twice as fast as torch's BLAS on AMD processors.
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return torch.nn.functional.linear(rows, weight, bias)


@contextmanager
def repeatable_torch() -> Iterator[None]:
    """One thread an operation. Sums then have one order, and callers use cores by running batches at once."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_num_threads(threads)
