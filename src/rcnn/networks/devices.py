"""A `Runtime` put into effect in torch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache

import numpy as np
import torch

from rcnn.errors import RcnnError
from rcnn.networks.hardware import X86, Hardware
from rcnn.networks.runtime import Runtime, usable
from rcnn.networks.torch_settings import repeatable_gpu
from rcnn.progress import say_once

CPU = torch.device("cpu")


def open_devices(runtime: Runtime) -> list[torch.device]:
    """`cuda` stands for every GPU that works. Each has its index, so no thread's current device matters."""
    if runtime.device == "cpu":
        return [CPU]
    if runtime.device == "mps":
        names = {"mps": "Apple's GPU"} if torch.backends.mps.is_available() else {}
    else:
        gpus = (gpu["device"] for gpu in usable(Hardware().gpus(runtime.device)))
        names = {gpu: torch.cuda.get_device_name(gpu) for gpu in gpus}
    if not names:
        raise RcnnError(
            f"features.device: torch finds no {runtime.device} device that works; use auto or cpu"
        )
    say_once(f"Device: {', '.join(f'{gpu} ({name})' for gpu, name in names.items())}, in {runtime.precision}")
    return list(map(torch.device, names))


def open_device(runtime: Runtime) -> torch.device:
    return open_devices(runtime)[0]


def float_type(runtime: Runtime) -> torch.dtype:
    return getattr(torch, runtime.float_precision)


def linear(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    inferring = X86 and torch.is_inference_mode_enabled() and len(rows) > 0
    if inferring and rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # oneDNN, which convolutions use anyway, is over twice as fast as torch's BLAS on AMD processors.
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return torch.nn.functional.linear(rows, weight, bias)


def upload(array: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Without waiting for a GPU's earlier work. On the CPU the tensor may share the array's memory."""
    tensor = (
        array if isinstance(array, torch.Tensor) else torch.from_numpy(np.require(array, None, ["C", "W"]))
    )
    return tensor.to(device, non_blocking=device.type == "cuda")


def run_on[Result](device: torch.device, work: Callable[[], Result]) -> Result:
    """For worker threads. On the CPU they do the work themselves; a GPU has one lasting thread that does it all.

    cuDNN plans each convolution again on every new thread, and Apple's GPU crashes when two threads use it.
    """
    if device.type == "cpu":
        torch.get_num_threads()  # without this, a new thread heeds `repeatable_torch` only from a large operation
        return work()

    def on_gpu() -> Result:
        with repeatable_gpu(), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            return work()

    return _thread_of(device).submit(on_gpu).result()


def infer(device: torch.device, work: Callable[[], Sequence[torch.Tensor]]) -> list[np.ndarray]:
    """`run_on` without gradients. The caller waits for the arrays, while a GPU's thread starts the next work."""

    @torch.inference_mode()
    def start() -> tuple[list[torch.Tensor], torch.cuda.Event | None]:
        cuda = device.type == "cuda"
        results = [result.to(CPU, non_blocking=cuda) for result in work()]
        return results, torch.cuda.current_stream().record_event(
            torch.cuda.Event(blocking=True)
        ) if cuda else None

    results, copied = run_on(device, start)
    if copied:
        copied.synchronize()
    return [result.numpy() for result in results]


@cache
def _thread_of(device: torch.device) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)
