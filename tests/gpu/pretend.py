"""A pytest plugin with two pretend CUDA GPUs. Values are computed on the CPU, and torch's rules for devices hold.

Each storage remembers its device, so views and parameters follow it. The patches are never undone: use a subprocess.
"""

import threading
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
CONVOLUTIONS = Counter()  # on each device
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "_parse_to"}


def place(tensor):
    return CPU if tensor.is_mkldnn else getattr(tensor.untyped_storage(), "pretend_device", CPU)


def put(result, device):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor) and device != CPU and not tensor.is_meta:
            if tensor.dtype == torch.float64:
                raise TypeError("float64 on a GPU, where it is slow or missing")
            tensor.untyped_storage().pretend_device = device
    return result


class PretendGpus(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu") and place(args[0]) != CPU:
            return place(args[0]) if function.__self__.__name__ == "device" else False
        if name in ("to", "cpu"):
            return self.move(args[0], *(args[1:] if name == "to" else [CPU]), **kwargs)
        if name in ("numpy", "__array__") and place(args[0]) != CPU:
            raise TypeError("a tensor on a GPU has no NumPy view")
        if name in MAY_MIX or name == "__set__":
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        devices = {
            place(tensor) for tensor in tensors if tensor.ndim or place(tensor) != CPU
        }  # scalars may mix
        if len(devices) > 1:
            raise RuntimeError(f"{name} mixes the devices {sorted(map(str, devices))}")
        device = devices.pop() if devices else CPU
        if kwargs.get("device") and (wanted := torch.device(kwargs["device"])).type == "cuda":
            device, kwargs["device"] = torch.device("cuda", wanted.index or 0), CPU
        CONVOLUTIONS[device] += name == "conv2d"
        return put(function(*args, **kwargs), device)

    def move(self, tensor, *args, memory_format=torch.preserve_format, **kwargs):
        device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        device = place(args[0]) if args and isinstance(args[0], torch.Tensor) else device or place(tensor)
        if device.type == "meta" or tensor.is_meta:
            return tensor.to(*args, **kwargs)
        device = torch.device("cuda", device.index or 0) if device.type == "cuda" else CPU
        moved = tensor.to(
            dtype=dtype or tensor.dtype, copy=device != place(tensor), memory_format=memory_format
        )
        return put(moved, device)


def pytest_configure():
    event = SimpleNamespace(synchronize=lambda: None)
    for name, answer in {
        "device_count": 2,
        "get_device_name": "Pretend",
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(total_memory=2**30),
        "current_stream": SimpleNamespace(record_event=lambda _: event),
        "device": nullcontext(),
        "reset_peak_memory_stats": None,
        "memory_allocated": 0,
        "max_memory_allocated": 2**20,
    }.items():
        setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    run = threading.Thread.run

    def run_pretending(thread):  # a mode holds for one thread
        with PretendGpus():
            run(thread)

    threading.Thread.run = run_pretending
    PretendGpus().__enter__()
