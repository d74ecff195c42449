"""The head that fine-tuning trains on shared maps: Fast R-CNN's, behind a layer that narrows the map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, gelu, layer_norm, normalize, relu

from rcnn.networks.catalogue import describe, pool5_bins
from rcnn.networks.devices import upload
from rcnn.networks.packing import Packed
from rcnn.params.schema import FeatureParams
from rcnn.shared.map_regions import DETAIL_CHANNELS
from rcnn.shared.outline import Outline
from rcnn.shared.pooling import SMALLEST_SIDE, pool
from rcnn.shared.proposer import Proposer
from rcnn.shared.pyramid import FINE_CHANNELS, STRIDES, Pyramid

NARROW_CHANNELS = 96
MAP_DROPOUT, FC_DROPOUT = 0.2, 0.1
OFFSET_SCALE = 0.2  # about the spread of the regression targets


class Maps(NamedTuple):
    narrow: torch.Tensor  # (h, w, C)
    evidence: torch.Tensor  # (h, w, 1 + classes): each cell's own vote
    levels: Sequence[torch.Tensor]  # the pyramid, with features.map_detail
    directions: torch.Tensor  # (h, w, C): the backbone's last layer, as unit vectors


class MapHead(nn.Module):
    mean: torch.Tensor  # of each channel of the training maps
    std: torch.Tensor

    def __init__(
        self, channels: int, width: int, classes: int, params: FeatureParams, *, proposes: bool
    ) -> None:
        super().__init__()
        self.bins, self.context = pool5_bins(params), params.map_context
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))
        channels -= DETAIL_CHANNELS * params.map_detail
        self.project = nn.Linear(channels, NARROW_CHANNELS)
        self.conv = nn.Conv2d(NARROW_CHANNELS, NARROW_CHANNELS, 3, padding=1)
        self.pyramid = Pyramid(NARROW_CHANNELS) if params.map_detail else None
        self.outline = Outline(self.bins, self.context, width) if params.map_detail else None
        self.proposer = Proposer([FINE_CHANNELS, *[NARROW_CHANNELS] * len(STRIDES[1:])]) if proposes else None
        self.fc6 = nn.Linear((NARROW_CHANNELS + FINE_CHANNELS * params.map_detail) * self.bins**2, width)
        self.geometry = nn.Linear(6, width)
        self.fc7 = nn.Linear(width, width)
        self.softmax = nn.Linear(width, 1 + classes)
        # A linear path from the backbone's last layer learns classes from few objects, which fc6 and fc7 do not.
        self.evidence = nn.Linear(channels // describe(params.backbone).layers, 1 + classes, bias=False)
        self.offsets = nn.Linear(width, 4)  # one regressor for all classes
        for parameter in (self.evidence.weight, self.offsets.weight, self.offsets.bias):
            nn.init.zeros_(parameter)
        nn.init.constant_(self.softmax.bias[:1], 4)  # start by calling everything background

    def prepare(self, stored: Packed, random: np.random.Generator | None = None) -> Maps:
        """The work that is done once an image. `random` turns dropout on."""
        device, dtype, channels = self.mean.device, self.mean.dtype, self.project.in_features
        gain = 1 / self.std.float()
        gain[:channels] = _dropout(gain[:channels], MAP_DROPOUT, random)  # drops whole channels
        scales = upload(stored.scales, device) * gain
        values = upload(stored.values, device).flatten(1).T.contiguous().to(dtype)
        cells = torch.addcmul((-self.mean * gain).to(dtype), values, scales.to(dtype))
        cells = cells.view(*stored.values.shape[1:], -1)
        narrow = self.project(cells[..., :channels])
        narrow = narrow + self.conv(gelu(narrow)[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0]
        levels = self.pyramid(narrow, cells[..., channels:]) if self.pyramid else []
        last_layer = cells[..., channels - self.evidence.in_features : channels].contiguous()
        return Maps(
            levels[1] if levels else narrow,
            self.evidence(last_layer),
            levels,
            normalize(last_layer, dim=2, eps=1e-4),
        )

    def forward(
        self, maps: Maps, boxes: torch.Tensor, random: np.random.Generator | None = None
    ) -> dict[str, torch.Tensor]:
        """Every layer, for boxes in fractions of the map."""
        pool5 = pool(maps.narrow, boxes, self.bins, self.context).flatten(1)
        if self.outline:
            grid = self.outline.look(maps.levels[0], maps.directions, boxes)
            pool5 = torch.cat(
                [pool5, avg_pool2d(grid.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1).flatten(1)], 1
            )
        evidence = pool(maps.evidence, boxes, 1, 0).flatten(1)
        sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=SMALLEST_SIDE)
        if self.pyramid:  # it runs on parts of large maps, so only lengths in cells have a meaning
            cells = torch.stack([boxes.new_full((), side) for side in maps.narrow.shape[1::-1]])
            to_edges = torch.cat([boxes[:, :2] * cells, (1 - boxes[:, 2:]) * cells], 1)
            geometry = torch.cat([(sides * cells).log() - 1.5, 2 * (-to_edges / 2).exp()], 1)
        else:
            geometry = torch.cat([boxes * 2 - 1, sides.log() + 1.5], 1)  # each about zero-centred
        geometry = geometry.to(pool5.dtype)
        summed = self.fc6(pool5)
        fc6 = relu(layer_norm(summed + self.geometry(geometry), (self.fc6.out_features,)))
        fc7 = relu(self.fc7(_dropout(fc6, FC_DROPOUT, random)))
        offsets = self.offsets(fc7).float()
        if self.outline:
            offsets = offsets + self.outline(grid, fc7).float()
        logits = self.softmax(fc7).float() + evidence.float()
        return {
            "pool5": pool5,
            "summed": summed,
            "fc6": fc6,
            "fc7": fc7,
            "logits": logits,
            "offsets": offsets * OFFSET_SCALE,
        }


def _dropout(values: torch.Tensor, rate: float, random: np.random.Generator | None) -> torch.Tensor:
    """With the caller's generator, since threads would share torch's."""
    if random is None:
        return values
    return values * upload(random.random(values.shape, np.float32) >= rate, values.device) / (1 - rate)
