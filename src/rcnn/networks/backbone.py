"""What every architecture offers: images in, a feature map out."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from rcnn.networks.devices import upload

Run = Callable[..., Iterable[torch.Tensor]]  # `map`, or a thread pool's


class Backbone(nn.Module):
    """Normalised images (N, 3, H, W) -> the last map (N, C, h, w)."""

    model: Any  # a module, which holds all the weights
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # ImageNet's, on a 0..1 scale
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def normalise(self, pixels: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """(N, H, W, 3) on a 0..255 scale -> (N, 3, H, W), channels last in memory."""
        # Whole rows at a time: broadcasting over three channels would not vectorise.
        mean, std = upload(
            np.tile(np.array([self.mean, self.std], np.float32), pixels.shape[2]), pixels.device
        )
        rows = torch.addcmul(-mean / std, pixels.flatten(2), 1 / (255 * std))
        return rows.to(dtype).view(pixels.shape).permute(0, 3, 1, 2)

    def shared_map(self, images: torch.Tensor, run: Run = map) -> torch.Tensor:
        """The map of one image that regions are pooled from. `run` may spread the work over threads."""
        return self(images)

    def take_shortcuts(self, *, sparse: bool, int8: bool, dtype: torch.dtype) -> None:
        """Make `shared_map` quicker on a CPU, where this family can. `dtype` is for what stays in floats."""

    def rename(self, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """A weights file's tensors under the names that `model` uses."""
        return tensors
