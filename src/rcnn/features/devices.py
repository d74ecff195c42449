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
