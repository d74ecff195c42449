"""The architectures that turn images into feature maps."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np
import torch
from torch import nn
lazy import timm
lazy import torchvision

from rcnn.errors import RcnnError
from rcnn.features.catalogue import KNOWN
from rcnn.features.devices import upload
from rcnn.params.schema import PLAIN_BACKBONES
lazy from rcnn.features.dinov2 import Dinov2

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

    def rename(self, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """A weights file's tensors under the names that `model` uses."""
        return tensors


class PlainBackbone(Backbone):
    """AlexNet or VGG16 up to pool5."""

    def __init__(self, name: str) -> None:
        super().__init__()
        with torch.device("meta"):  # spares initialising the fully connected layers
            self.layers: list[nn.Module] = list(torchvision.models.get_model(name).features)
        self.model = nn.ModuleDict({"features": nn.Sequential(*self.layers)}).to_empty(device="cpu")
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                assert layer.bias is not None
                nn.init.zeros_(layer.bias)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers[-1](self.shared_map(images))

    def shared_map(self, images: torch.Tensor, run: Run = map) -> torch.Tensor:
        for layer in self.layers[:-1]:  # region pooling takes the last max pooling's place
            images = layer(images)
        return images


class TimmBackbone(Backbone):
    """Any timm CNN, without its classifier."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            self.model = timm.create_model(name, num_classes=0)
        except RuntimeError:
            nearest = get_close_matches(name, {*KNOWN, *timm.list_models()}, n=1, cutoff=0)[0]
            raise RcnnError(
                f"features.backbone: there is no {name!r}; the nearest is {nearest}. "
                f"Use {', '.join(KNOWN)} or any timm CNN."
            ) from None
        self.mean, self.std = self.model.pretrained_cfg["mean"], self.model.pretrained_cfg["std"]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        with suppress(AssertionError):  # which is how timm's transformers refuse another input size
            maps = self.model.forward_features(images)
            if maps.ndim == 4 and maps.shape[1] == self.model.num_features:
                return maps
        raise RcnnError(
            "features.backbone: of timm's models only CNNs work; for a transformer use dinov2-small"
        )


def build_backbone(name: str) -> Backbone:
    """The architecture with random weights, drawn from torch's global generator."""
    if name.startswith("dinov2-") and name in KNOWN:
        return Dinov2(name).eval()
    return (PlainBackbone(name) if name in PLAIN_BACKBONES else TimmBackbone(name)).eval()
