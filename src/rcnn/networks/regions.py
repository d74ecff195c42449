"""An image's regions, and the reading of their features. This file needs no torch."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from threadpoolctl import threadpool_limits

from rcnn.errors import RcnnError
from rcnn.networks.packing import Packed

type Proposed = tuple[np.ndarray, np.ndarray]  # an image's pixels and boxes


class Extractor(Protocol):
    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        """What is stored for each image, in order. It depends neither on `workers` nor on the other images."""


@dataclass(frozen=True)
class Regions:
    """An image's candidate boxes, and stored features with a row for each."""

    boxes: np.ndarray  # (N, 4) float32
    width: int
    height: int
    stored: Packed

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, boxes=self.boxes[rows], stored=self.stored[rows])


class LayerReader:
    """Gives the stored rows as they are. Subclasses run the layers above them.

    Use it inside `with reader.repeatable():`, from as many threads as there are cores.
    """

    layer = "pool5"

    def __call__(self, regions: Regions) -> np.ndarray:
        """(N, D) float32."""
        return self.layers(regions, self.layer)[0]

    def layers(self, regions: Regions, *names: str) -> list[np.ndarray]:
        """This layer or lower ones. `softmax` leaves out the background, and a trained head may have `offsets`."""
        return [regions.stored.unpack()] * len(names)

    def propose(self, regions: Regions, most: int) -> np.ndarray:
        """The network's own proposals for the image, best first, with at most `most` in each part of it."""
        raise RcnnError("This network has not learnt to propose regions")

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        with threadpool_limits(1, "blas"):
            yield
