"""The part of the network that runs on stored features."""

import numpy as np
import torch

from rcnn.features.devices import float_type, open_device, repeatable_torch
from rcnn.features.head import Head
from rcnn.features.layers import Regions
from rcnn.features.network import Network
from rcnn.features.runtime import Runtime
from rcnn.params.schema import FeatureParams


class UpperLayers:
    repeatable = staticmethod(repeatable_torch)

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.device, self.dtype = params, open_device(runtime), float_type(runtime)
        self.head = Head.from_arrays(network.head).to(self.device, self.dtype)

    @torch.inference_mode()
    def read(self, regions: Regions, layer: str) -> np.ndarray:
        pool5 = torch.from_numpy(regions.stored.unpack()).to(self.device, self.dtype)
        return self.head(pool5, layer).float().cpu().numpy()

    @torch.inference_mode()
    def predict(self, fc7: np.ndarray) -> np.ndarray:
        """The softmax's probabilities (N, C), without the background's."""
        logits = self.head["softmax"](torch.from_numpy(fc7).to(self.device, self.dtype))
        return logits.float().softmax(1)[:, 1:].cpu().numpy()
