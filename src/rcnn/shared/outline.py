"""A close look at each region, from which its four sides are placed.

As in Wang et al.'s Side-Aware Boundary Localization, each side is found from a profile across it. The sides share
one set of weights, so each object teaches four times.
"""

import torch
from torch import nn
from torch.nn.functional import gelu, normalize

from rcnn.shared.pooling import box_weights, pool_each, sample
from rcnn.shared.pyramid import FINE_CHANNELS

CORE, SURROUNDINGS = -0.2, 0.3  # as context around the box
LIKENESS_GAIN = 4  # cosines vary less than the other inputs
HIDDEN = 96


class Outline(nn.Module):
    def __init__(self, bins: int, context: float, width: int) -> None:
        super().__init__()
        self.bins, self.context = bins, context
        self.likeness = nn.Linear(2, FINE_CHANNELS)
        self.profile = nn.Linear(2 * bins * FINE_CHANNELS, HIDDEN)
        self.hint = nn.Linear(width, HIDDEN)
        self.shift = nn.Linear(HIDDEN, 1)
        nn.init.zeros_(self.shift.weight)
        nn.init.zeros_(self.shift.bias)

    def look(self, fine: torch.Tensor, directions: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        """(N, 2 * bins, 2 * bins, C): the finest level, and its likeness to the region's core and surroundings.

        `directions` are the backbone's cells as unit vectors. Their likeness outlines an object without any training.
        """
        rows, columns, _ = directions.shape
        cells = directions.flatten(0, 1)
        core, whole, wide = (box_weights(boxes, columns, rows, each) for each in (CORE, 0, SURROUNDINGS))
        weights = torch.stack([core, wide * (1 + 2 * SURROUNDINGS) ** 2 - whole], 1).to(cells.dtype)
        likeness = normalize(weights.flatten(0, 1) @ cells, eps=1e-4) @ cells.T
        likeness = pool_each(likeness.view(-1, 2, rows, columns), boxes, 2 * self.bins, self.context)
        return gelu(
            sample(fine, boxes, 2 * self.bins, self.context) + self.likeness(LIKENESS_GAIN * likeness)
        )

    def forward(self, grid: torch.Tensor, fc7: torch.Tensor) -> torch.Tensor:
        """Offsets, to first order, from what is seen on the way in from each side."""
        across, down = (torch.cat([grid.mean(axis), grid.amax(axis)], 2) for axis in (1, 2))
        inward = torch.stack(
            [each[:, : self.bins] for each in (across, down, across.flip(1), down.flip(1))], 1
        )
        outward = self.shift(gelu(self.profile(inward.flatten(2)) + self.hint(fc7)[:, None]))[..., 0]
        start, end = outward[:, :2], outward[:, 2:]
        return torch.cat([(end - start) / 2, start + end], 1)
