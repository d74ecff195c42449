"""Reading a layer that has to be computed from the stored features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from rcnn.networks.devices import float_type, infer, open_device
from rcnn.networks.packing import require_finite
from rcnn.networks.regions import LayerReader, Regions
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_torch

type Layers = dict[str, torch.Tensor]


class NetworkReader(LayerReader, ABC):
    def __init__(self, runtime: Runtime, layer: str) -> None:
        self.layer, self.device, self.dtype = layer, open_device(runtime), float_type(runtime)

    @abstractmethod
    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        """The layers' outputs on the device, for one part of the regions after another."""

    def layers(self, regions: Regions, *names: str) -> list[np.ndarray]:
        def work() -> list[torch.Tensor]:
            pieces = []
            for layers in self.run(regions, above_pool5=set(names) != {"pool5"}):
                if "softmax" in names:
                    layers["softmax"] = layers["logits"].float().softmax(1)[:, 1:]
                pieces.append([layers[name] for name in names])
            return [torch.cat(column).float() for column in zip(*pieces, strict=True)]

        outputs = infer(self.device, work)
        if self.dtype == torch.float16:  # the one type that overflows
            for output in outputs:
                require_finite(output)
        return outputs

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        with super().repeatable(), repeatable_torch():
            yield
