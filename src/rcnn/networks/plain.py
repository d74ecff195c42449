"""The paper's two networks, AlexNet and VGG16: plain stacks of convolutions, from torchvision."""

import torch
import torchvision
from torch import nn

from rcnn.networks.backbone import Backbone, Run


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
