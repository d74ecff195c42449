"""DINOv2's linear layers in 8-bit integers. Each token has its own scale, so nothing is calibrated."""

from typing import Any

import numpy as np
import torch
from torch import nn

from rcnn.networks import int8_rows as rows


class Int8Block(nn.Module):
    """A block of `dinov2.py` for one image, in float32 between the products. Attention runs in `dtype`."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.norms = [
            (norm.weight.detach().numpy(), norm.bias.detach().numpy(), norm.eps)
            for norm in (block.norm1, block.norm2)
        ]
        self.qkv, self.fc1 = _Linear(block.attn.qkv), _Linear(block.mlp.fc1)
        self.proj = _Linear(block.attn.proj, block.ls1["gamma"])
        self.fc2 = _Linear(block.mlp.fc2, block.ls2["gamma"], rows.GELU_ZERO)

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        projected = rows.completed(self.qkv(*rows.normalised(_rows(tokens), *self.norms[0])), None)
        return torch.from_numpy(projected)[None].to(self.dtype)

    def finish(self, tokens: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        mixed = rows.completed(self.proj(*rows.plain(_rows(attended))), _rows(tokens))
        hidden = rows.activated(self.fc1(*rows.normalised(mixed, *self.norms[1])))
        return torch.from_numpy(rows.completed(self.fc2(*hidden), mixed))[None]


class _Linear:
    @torch.no_grad()
    def __init__(
        self, layer: nn.Linear, gain: torch.Tensor | float = 1, zero: int = rows.SIGNED_ZERO
    ) -> None:
        # Without VNNI, neighbouring products are added in 16 bits. Two weights that sum to 128 cannot overflow those.
        weight = layer.weight
        peaks = torch.maximum(weight.abs().amax(1), (weight[:, ::2] + weight[:, 1::2]).abs_().amax(1))
        scales = peaks.clamp(min=1e-20) / 127
        self.weights = torch.ops.onednn.qlinear_prepack(
            (weight / scales[:, None]).round_().to(torch.int8), None
        )
        self.scales, self.bias, self.zero = scales * gain, (layer.bias * gain).numpy(), zero
        self.zeros = torch.zeros(len(scales), dtype=torch.int64)

    def __call__(self, values: np.ndarray, steps: np.ndarray) -> rows.Product:
        inputs = torch.from_numpy(values), 1.0, self.zero, self.weights, self.scales, self.zeros, None
        sums = torch.ops.onednn.qlinear_pointwise(*inputs, 1.0, 0, torch.float32, "none", [], "")
        return sums.numpy(), steps, self.bias


def _rows(tokens: torch.Tensor) -> np.ndarray:
    return tokens[0].float().contiguous().numpy()
