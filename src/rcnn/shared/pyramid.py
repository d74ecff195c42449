"""The narrowed map at four strides, from half a cell to four cells (after Lin et al., Feature Pyramid Networks)."""

import torch
from torch import nn
from torch.nn.functional import gelu, interpolate

from rcnn.shared.map_regions import DETAIL_CHANNELS

STRIDES = (0.5, 1, 2, 4)
FINE_CHANNELS = 32


class Pyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(channels, channels, 3, stride=2, padding=1) for _ in STRIDES[2:])
        self.across = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in STRIDES[2:])
        self.split = nn.Linear(channels, 4 * FINE_CHANNELS)
        self.pixels = nn.Sequential(
            nn.Linear(DETAIL_CHANNELS // 4, 2 * FINE_CHANNELS),
            nn.GELU(),
            nn.Linear(2 * FINE_CHANNELS, FINE_CHANNELS),
        )
        self.fine = nn.ModuleList(nn.Conv2d(FINE_CHANNELS, FINE_CHANNELS, 3, padding=1) for _ in range(2))

    def forward(self, narrow: torch.Tensor, detail: torch.Tensor) -> list[torch.Tensor]:
        """Takes and returns maps (h, w, C), the finest first."""
        rows, columns, _ = narrow.shape
        levels = [narrow[None].permute(0, 3, 1, 2)]
        for down, across in zip(self.down, self.across, strict=True):
            level = down(gelu(levels[-1]))
            levels.append(level + across(gelu(level)))
        for index in reversed(range(len(levels) - 1)):  # so that small objects are seen in their surroundings
            height, width = levels[index].shape[2:]
            levels[index] = (
                levels[index] + interpolate(levels[index + 1], scale_factor=2)[..., :height, :width]
            )
        coarse = [level.permute(0, 2, 3, 1)[0] for level in levels]

        quarters = self.split(gelu(coarse[0])).view(rows, columns, 2, 2, -1)
        quarters = quarters + self.pixels(detail.reshape(rows, columns, 2, 2, -1))
        fine = quarters.transpose(1, 2).reshape(1, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)
        for convolution in self.fine:
            fine = fine + convolution(gelu(fine))
        return [fine.permute(0, 2, 3, 1)[0], *coarse]
