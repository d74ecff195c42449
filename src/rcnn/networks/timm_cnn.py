"""ResNets, and every other CNN that timm has."""

from contextlib import suppress
from difflib import get_close_matches

import timm
import torch

from rcnn.errors import RcnnError
from rcnn.networks.backbone import Backbone
from rcnn.networks.catalogue import KNOWN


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
