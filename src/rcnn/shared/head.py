"""The head that fine-tuning trains on shared maps: Fast R-CNN's, behind a layer that narrows the map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import gelu, layer_norm, relu

from rcnn.networks.catalogue import describe, pool5_bins
from rcnn.networks.devices import upload
from rcnn.networks.packing import Packed
from rcnn.params.schema import FeatureParams
from rcnn.shared.pooling import SMALLEST_SIDE, pool

NARROW_CHANNELS = 96
MAP_DROPOUT, FC_DROPOUT = 0.2, 0.1
OFFSET_SCALE = 0.2  # about the spread of the regression targets


class Maps(NamedTuple):
    narrow: torch.Tensor  # (h, w, NARROW_CHANNELS)
    evidence: torch.Tensor  # (h, w, 1 + classes): each cell's own vote


class MapHead(nn.Module):
    mean: torch.Tensor  # of each channel of the training maps
    std: torch.Tensor

    def __init__(self, channels: int, width: int, classes: int, params: FeatureParams) -> None:
        super().__init__()
        self.bins, self.context = pool5_bins(params), params.map_context
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))
        self.project = nn.Linear(channels, NARROW_CHANNELS)
        self.conv = nn.Conv2d(NARROW_CHANNELS, NARROW_CHANNELS, 3, padding=1)
        self.fc6 = nn.Linear(NARROW_CHANNELS * self.bins**2, width)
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
        device, dtype = self.mean.device, self.mean.dtype
        gain = _dropout(1 / self.std.float(), MAP_DROPOUT, random)  # drops whole channels
        scales = upload(stored.scales, device) * gain
        values = upload(stored.values, device).flatten(1).T.contiguous().to(dtype)
        cells = torch.addcmul((-self.mean * gain).to(dtype), values, scales.to(dtype)).view(
            *stored.values.shape[1:], -1
        )
        narrow = self.project(cells)
        narrow = narrow + self.conv(gelu(narrow)[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0]
        return Maps(narrow, self.evidence(cells[..., -self.evidence.in_features :].contiguous()))

    def forward(
        self, images: Sequence[tuple[Maps, torch.Tensor]], random: np.random.Generator | None = None
    ) -> dict[str, torch.Tensor]:
        """Every layer, for the boxes of all images in turn. Boxes are fractions of their image."""
        pool5 = torch.cat(
            [pool(maps.narrow, boxes, self.bins, self.context) for maps, boxes in images]
        ).flatten(1)
        evidence = torch.cat([pool(maps.evidence, boxes, 1, 0) for maps, boxes in images]).flatten(1)
        boxes = torch.cat([boxes for _, boxes in images])
        sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=SMALLEST_SIDE)
        geometry = torch.cat([boxes * 2 - 1, sides.log() + 1.5], 1).to(pool5.dtype)  # each about zero-centred
        fc6 = relu(layer_norm(self.fc6(pool5) + self.geometry(geometry), (self.fc6.out_features,)))
        fc7 = relu(self.fc7(_dropout(fc6, FC_DROPOUT, random)))
        logits, offsets = (
            self.softmax(fc7).float() + evidence.float(),
            self.offsets(fc7).float() * OFFSET_SCALE,
        )
        return {"pool5": pool5, "fc6": fc6, "fc7": fc7, "logits": logits, "offsets": offsets}


def _dropout(values: torch.Tensor, rate: float, random: np.random.Generator | None) -> torch.Tensor:
    """With the caller's generator, since threads would share torch's."""
    if random is None:
        return values
    return values * upload(random.random(values.shape, np.float32) >= rate, values.device) / (1 - rate)
