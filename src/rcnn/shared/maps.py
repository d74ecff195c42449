"""Images to the maps that are stored for them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice

import numpy as np
import torch

from rcnn.data.resizing import resize
from rcnn.networks.backbone import Run
from rcnn.networks.catalogue import describe
from rcnn.networks.devices import float_type, infer, upload
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed, checked, quantise
from rcnn.networks.regions import Proposed
from rcnn.networks.replicas import copies_on_devices, feeding_threads
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_torch
from rcnn.networks.weights import load_backbone
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams


class MapExtractor:
    """As in Fast R-CNN: the backbone runs once, and regions are pooled from its map later."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.dtype = params, float_type(runtime)
        with repeatable_torch():
            self.backbones = copies_on_devices(load_backbone(network), runtime)

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        first = list(islice(images := iter(images), 2))
        jobs = zip((pixels for pixels, _ in chain(first, images)), cycle(self.backbones))
        with repeatable_torch(), ThreadPoolExecutor(workers) as threads:
            if len(first) == 1:  # a lone image has the cores to itself
                yield self._run(*next(jobs), threads.map)
            else:
                yield from ordered_map(
                    lambda job: self._run(*job), jobs, feeding_threads(self.backbones, workers)
                )

    def _run(self, pixels: np.ndarray, device: torch.device, run: Run = map) -> Packed:
        # Every image gets about map_size squared pixels, in whole cells of the map.
        backbone, stride = self.backbones[device], describe(self.params.backbone).stride
        sides = np.array(pixels.shape[1::-1])
        cells = np.round(sides * self.params.map_size / np.sqrt(sides.prod()) / stride)
        width, height = stride * np.clip(cells, 4, 3 * self.params.map_size // stride).astype(int)
        resized = resize(pixels, width, height)

        def work() -> tuple[torch.Tensor, torch.Tensor]:
            maps = backbone.shared_map(backbone.normalise(upload(resized, device)[None], self.dtype), run)
            return quantise(maps[0].float(), torch, compact=self.params.compact)

        return checked(*infer(device, work))
