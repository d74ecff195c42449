"""Muon (Jordan et al., 2024): momentum whose update to a matrix is made orthogonal, so that weak directions learn too.

torch's own takes no convolutions, and always multiplies in bfloat16, which many processors only emulate.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import nn

from rcnn.networks.backbone import Run

MOMENTUM = 0.95
ITERATIONS, COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)
UPDATE_SIZE = 0.2  # the root mean square of a typical AdamW update, so that their rates compare
NARROWEST, LARGEST = 32, 300_000
OUTER_LAYERS = ("project", "softmax", "evidence")  # the first and the last


def suits_muon(name: str, weight: nn.Parameter) -> bool:
    """Hidden layers, but for the very large, on which it would cost more than the step."""
    hidden = weight.ndim > 1 and not any(layer in name for layer in OUTER_LAYERS)
    return hidden and min(weight.flatten(1).shape) >= NARROWEST and weight.numel() <= LARGEST


class Muon(torch.optim.Optimizer):
    def __init__(
        self, groups: Iterable[dict[str, Any]], weight_decay: float, dtype: torch.dtype, run: Run = map
    ) -> None:
        """`run` may spread the weights over threads."""
        super().__init__(groups, {"weight_decay": weight_decay})
        self.dtype, self.run = dtype, run

    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            list(self.run(partial(self._update, group["lr"], group["weight_decay"]), group["params"]))

    @torch.no_grad()
    def _update(self, rate: float, decay: float, weight: nn.Parameter) -> torch.Tensor:
        assert weight.grad is not None
        if not self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
        update = orthogonal(weight.grad.lerp(momentum, MOMENTUM).flatten(1).to(self.dtype))
        weight.mul_(1 - rate * decay)
        return weight.add_(update.reshape(weight.shape), alpha=-rate * UPDATE_SIZE * max(update.shape) ** 0.5)


def orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """With every singular value brought near 1, by the Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T
    first, second, third = COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=second, alpha=third), matrix, beta=first
        )
    return matrix
