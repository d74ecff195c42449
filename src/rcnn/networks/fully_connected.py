"""The layers above pool5: fc6, fc7 and, once fine-tuned, the softmax."""

import numpy as np
import torch
from torch import nn

from rcnn.networks.devices import linear
from rcnn.networks.weights import to_tensors


class FullyConnected(nn.ModuleDict):
    """Holds whichever of its layers exist, by name."""

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> FullyConnected:
        layers = FullyConnected()
        for name in (name.removesuffix(".weight") for name in arrays if name.endswith(".weight")):
            outputs, inputs = arrays[f"{name}.weight"].shape
            layers[name] = nn.Linear(inputs, outputs, device="meta")
        layers.load_state_dict(
            {name: value.float() for name, value in to_tensors(arrays).items()}, assign=True
        )
        return layers.eval()

    def complete(self, inputs: int, width: int, **outputs: int) -> list[str]:
        """Add the missing ones of fc6 and fc7, and the output layers, at random. Returns their names."""
        added = [name for name in ("fc6", "fc7", *outputs) if name not in self]
        for name in added:
            below = (
                inputs
                if name == "fc6"
                else len(self.get_parameter("fc6.bias" if name == "fc7" else "fc7.bias"))
            )
            self[name] = layer = nn.Linear(below, outputs.get(name, width))
            nn.init.normal_(layer.weight, std=0.001 if name in outputs else below**-0.5)
            nn.init.zeros_(layer.bias)
        return added

    def forward(self, pool5: torch.Tensor, dropout: float = 0) -> dict[str, torch.Tensor]:
        """The output of every layer that there is."""
        outputs, below = {}, pool5
        for name in ("fc6", "fc7"):
            if name in self:
                outputs[name] = below = nn.functional.dropout(
                    linear(below, *self[name].parameters()).relu_(), dropout, dropout > 0
                )
        return outputs | ({"logits": self["softmax"](below)} if "softmax" in self else {})
