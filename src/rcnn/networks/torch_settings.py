"""Settings that belong to the whole process, held only while our code runs in it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


class _Held:
    """Two streams of detections may overlap: the first to enter sets, and the last to leave undoes."""

    def __init__(self, apply: Callable[[ExitStack], None]) -> None:
        self.apply, self.lock, self.users, self.undo = apply, threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.apply(self.undo)
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.undo.close()


@_Held
def repeatable_torch(undo: ExitStack) -> None:
    """One thread an operation. Sums then have one order, and callers use cores by running batches at once."""
    undo.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)
    _true_float32(undo, torch.backends.mkldnn.conv, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]


@_Held
def repeatable_gpu(undo: ExitStack) -> None:
    cudnn, cuda = torch.backends.cudnn, torch.backends.cuda
    _set(undo, cudnn, "deterministic", True)
    _set(undo, cudnn, "benchmark", False)
    _true_float32(undo, cudnn.conv, cuda.matmul)  # type: ignore[attr-defined]
    # cuDNN's attention builds a plan for each new shape, and maps have dozens of shapes.
    undo.callback(cuda.enable_cudnn_sdp, cuda.cudnn_sdp_enabled())
    cuda.enable_cudnn_sdp(False)


def _true_float32(undo: ExitStack, *operations: Any) -> None:
    for operation in operations:
        if operation.fp32_precision not in ("ieee", "none"):
            _set(undo, operation, "fp32_precision", "ieee")


def _set(undo: ExitStack, holder: Any, name: str, value: object) -> None:
    undo.callback(setattr, holder, name, getattr(holder, name))
    setattr(holder, name, value)
