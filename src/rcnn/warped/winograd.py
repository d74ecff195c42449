"""3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), after Lavin and Gray (2016), for float32 on a CPU.

Direct convolution already runs at the processor's peak, so only fewer multiplications can help. A 6 x 6 tile takes
36 here, against 144 for its 4 x 4 outputs. The transforms amplify rounding, which rules out lower precisions.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from rcnn.compiled import helper, kernel
from rcnn.networks.devices import linear

OUTPUTS, TILE = 4, 6
FEWEST_CHANNELS = 128  # below this, the transforms cost more than they save


def _evaluation(terms: int) -> np.ndarray:
    """(TILE, terms): a polynomial's coefficients -> its values at five points and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 2, -2], terms, increasing=True), np.eye(terms)[-1]])


FROM_FILTER = _evaluation(3).astype(np.float32)
FROM_INPUT = np.linalg.inv(_evaluation(TILE)).T.astype(np.float32, order="C")
TO_OUTPUT = _evaluation(OUTPUTS).T.astype(np.float32, order="C")


def use_winograd(layer: nn.Module) -> nn.Module:
    """The faster equivalent of a layer of AlexNet or VGG16, for inference."""
    suits = (
        isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3) and layer.in_channels >= FEWEST_CHANNELS
    )
    return WinogradConv(layer) if suits else layer


class WinogradConv(nn.Module):
    """For a stride and a padding of 1."""

    def __init__(self, direct: Any) -> None:
        super().__init__()
        transform = torch.tensor(FROM_FILTER)
        self.filters = (
            torch.einsum("ay,bx,oiyx->aboi", transform, transform, direct.weight).flatten(0, 1).contiguous()
        )
        self.bias = direct.bias

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        count, channels, height, width = maps.shape
        tiles = np.empty(
            (TILE * TILE, count, -(-height // OUTPUTS), -(-width // OUTPUTS), channels), np.float32
        )
        _to_tiles(maps.permute(0, 2, 3, 1).contiguous().numpy(), tiles)
        pairs = zip(torch.from_numpy(tiles).flatten(1, 3), self.filters, strict=True)
        products = tuple(linear(*pair).numpy() for pair in pairs)
        outputs = np.empty((count, height, width, len(self.bias)), np.float32)
        _from_tiles(products, outputs)
        return torch.from_numpy(outputs).add_(self.bias).permute(0, 3, 1, 2)


@kernel
def _to_tiles(maps: np.ndarray, tiles: np.ndarray) -> None:
    """Maps (N, H, W, C) -> transformed tiles (36, N, rows, columns, C), which overlap by 2."""
    _, height, width, channels = maps.shape
    strip, half = np.empty((TILE, channels), np.float32), np.empty((TILE, TILE, channels), np.float32)
    for region, row, column in np.ndindex(tiles.shape[1:4]):
        for across in range(TILE):
            for down in range(TILE):
                y, x = row * OUTPUTS + down - 1, column * OUTPUTS + across - 1
                if 0 <= y < height and 0 <= x < width:
                    _copy(maps[region, y, x], strip[down])
                else:
                    strip[down] = 0
            for down in range(TILE):
                _weighted_sum(FROM_INPUT[down], strip, half[down, across])
        for down, across in np.ndindex(TILE, TILE):
            _weighted_sum(FROM_INPUT[across], half[down], tiles[down * TILE + across, region, row, column])


@kernel
def _from_tiles(products: tuple[np.ndarray, ...], maps: np.ndarray) -> None:
    """36 products (N * rows * columns, C) -> maps (N, H, W, C)."""
    count, height, width, channels = maps.shape
    strip, half = np.empty((TILE, channels), np.float32), np.empty((OUTPUTS, TILE, channels), np.float32)
    for tile, (region, row, column) in enumerate(
        np.ndindex(count, -(-height // OUTPUTS), -(-width // OUTPUTS))
    ):
        for across in range(TILE):
            for down in range(TILE):
                _copy(products[down * TILE + across][tile], strip[down])
            for down in range(OUTPUTS):
                _weighted_sum(TO_OUTPUT[down], strip, half[down, across])
        top, left = row * OUTPUTS, column * OUTPUTS
        for down, across in np.ndindex(min(OUTPUTS, height - top), min(OUTPUTS, width - left)):
            _weighted_sum(TO_OUTPUT[across], half[down], maps[region, top + down, left + across])


@helper
def _weighted_sum(weights: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    """`weights @ rows`, written out so that the loop over channels vectorises."""
    a, b, c, d, e, f = weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]
    for i in range(len(target)):
        target[i] = (
            a * rows[0, i]
            + b * rows[1, i]
            + c * rows[2, i]
            + d * rows[3, i]
            + e * rows[4, i]
            + f * rows[5, i]
        )


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):  # Numba's slice assignment is several times slower
        target[i] = source[i]
