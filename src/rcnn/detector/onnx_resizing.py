"""Resizing as sums of neighbours, since ONNX's own differs from OpenCV's and from one runtime to the next."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import interpolate
from torch.overrides import TorchFunctionMode


def resize(pixels: torch.Tensor, width: int, height: int) -> torch.Tensor:
    """`data.resizing.resize`, from (H, W, 3) in any type to whole numbers in float32."""
    shrinking = number(width * height) < number(pixels.shape[0] * pixels.shape[1])
    for axis, length in ((0, height), (1, width)):
        starts, step = _steps(pixels.shape[axis], length)
        taps = torch.where(shrinking, step.ceil() + 1, 4)
        first = torch.where(shrinking, starts, starts + step / 2 - 1.5).floor()
        places = first + torch.arange(whole(taps))
        covered = (torch.minimum(places + 1, starts + step) - torch.maximum(places, starts)).clamp(
            min=0
        ) / step
        weights = torch.where(shrinking, covered, _cubic(places + 0.5 - starts - step / 2, -0.75))
        neighbours = pixels.index_select(
            axis, places.clamp(0, pixels.shape[axis] - 1).long().flatten()
        ).float()
        shape = (*places.shape, 1) if axis else (*places.shape, 1, 1)
        pixels = (neighbours.unflatten(axis, places.shape) * weights.reshape(shape)).sum(axis + 1)
    return pixels.round().clamp(0, 255)


class PortableResizing(TorchFunctionMode):
    """While it is entered, antialiased interpolation is traced as products. OpenVINO would not antialias."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is interpolate and kwargs["antialias"] and kwargs["mode"] == "bicubic":
            return _smooth_bicubic(args[0], kwargs["size"])
        return func(*args, **kwargs or {})


def _smooth_bicubic(maps: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    """torch's antialiased bicubic interpolation of small maps (N, C, h, w)."""

    def shares(old: int, new: int) -> torch.Tensor:
        starts, step = _steps(old, new)
        weights = _cubic((torch.arange(old) + 0.5 - starts - step / 2) / step.clamp(min=1), -0.5)
        return weights / weights.sum(1, keepdim=True)

    across = maps @ shares(maps.shape[3], size[1]).T
    return (across.mT @ shares(maps.shape[2], size[0]).T).mT


def number(size: int) -> torch.Tensor:
    """A size as a value in the graph."""
    return torch.full((), size, dtype=torch.int64).float()


def whole(value: torch.Tensor, least: int = 1) -> int:
    """A value in the graph as a size."""
    size = value.long().item()
    torch._check(size >= least)
    return size  # type: ignore[return-value]


def _steps(old: int, new: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Where each new pixel starts among the old ones (new, 1), and its width."""
    step = number(old) / number(new)
    return torch.arange(new)[:, None] * step, step


def _cubic(distance: torch.Tensor, a: float) -> torch.Tensor:
    """Keys's kernel."""
    d = distance.abs().clamp(max=2)
    return torch.where(d < 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
