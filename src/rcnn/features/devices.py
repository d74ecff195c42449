"""A `Runtime` put into effect in torch."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch

from rcnn.errors import RcnnError
from rcnn.features.runtime import X86, Runtime, probe_hardware

_MPS_LOCK = threading.RLock()  # torch crashes when two threads use Apple's GPU at once


def open_device(runtime: Runtime) -> torch.device:
    if runtime.device != "cpu" and runtime.device not in probe_hardware():
        raise RcnnError(f"features.device: torch finds no {runtime.device} device here; use auto or cpu")
    return torch.device(runtime.device)


def float_type(runtime: Runtime) -> torch.dtype:
    return getattr(torch, runtime.float_precision)


def linear(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    inferring = X86 and torch.is_inference_mode_enabled() and len(rows) > 0
    if inferring and rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # oneDNN, which convolutions use anyway, is over twice as fast as torch's BLAS on AMD processors.
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return torch.nn.functional.linear(rows, weight, bias)


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Around what a worker thread does with torch."""
    torch.get_num_threads()  # without this, a new thread heeds `repeatable_torch` only from its first large operation
    with _MPS_LOCK if device.type == "mps" else nullcontext():
        yield


class _RepeatableTorch:
    """One thread an operation. Sums then have one order, and callers use cores by running batches at once.

    The settings belong to the process, and two streams of detections may overlap: the last to leave undoes them.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.undo.callback(torch.set_num_threads, torch.get_num_threads())
                self.undo.enter_context(
                    torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False)
                )
            self.users += 1
            torch.set_num_threads(1)
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.undo.close()


repeatable_torch = _RepeatableTorch()
