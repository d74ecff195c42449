"""From what is stored for an image to any layer of its regions. Reading pool5 of warped regions needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from rcnn.features.network import Network
from rcnn.features.runtime import Runtime
from rcnn.features.storage import Packed
from rcnn.params.schema import FeatureParams
lazy from rcnn.features.upper_layers import UpperLayers


@dataclass(frozen=True)
class Regions:
    """An image's candidate boxes and its stored features."""

    boxes: np.ndarray  # (N, 4) float32
    width: int
    height: int
    stored: Packed  # pool5 with a row for each box, or the image's shared map

    @property
    def shared(self) -> bool:
        return self.stored.values.ndim == 3

    def fractions(self) -> np.ndarray:
        """The boxes as fractions of the image's width and height."""
        return (self.boxes / np.tile([self.width, self.height], 2)).astype(np.float32)

    def __getitem__(self, rows: np.ndarray | slice) -> Regions:
        return Regions(
            self.boxes[rows], self.width, self.height, self.stored if self.shared else self.stored[rows]
        )


class LayerReader:
    """Use it inside `with reader.repeatable():`, from as many threads as there are cores."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> None:
        network.require_layer(layer)
        self.layer = layer
        self.upper = None
        if layer != "pool5" or params.regions == "shared":
            self.upper = UpperLayers(network, params, runtime)

    def __call__(self, regions: Regions) -> np.ndarray:
        """(N, D) float32."""
        return self.layers(regions, self.layer)[0]

    def layers(self, regions: Regions, *names: str) -> list[np.ndarray]:
        """This layer or lower ones. `softmax` leaves out the background, and a map's head also has `offsets`."""
        return self.upper.read(regions, names) if self.upper else [regions.stored.unpack()] * len(names)

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        with threadpool_limits(1, "blas"), self.upper.repeatable() if self.upper else nullcontext():
            yield
