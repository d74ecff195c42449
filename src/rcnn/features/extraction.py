"""Images to the features that are stored: pool5 of each warped region, or one map for all regions."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from itertools import chain, cycle, islice
from typing import Protocol

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from rcnn.features.backbones import Backbone, PlainBackbone, Run
from rcnn.features.catalogue import describe, pool5_bins
from rcnn.features.devices import CPU, float_type, infer, open_devices, run_on, upload
from rcnn.features.network import Network
from rcnn.features.runtime import Runtime
from rcnn.features.storage import Packed, checked, concatenate, quantise
from rcnn.features.torch_settings import repeatable_torch
from rcnn.features.warping import Crops, plan_crops, resize, warp
from rcnn.features.weights import load_backbone
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams
lazy from rcnn.features.int8 import Int8Backbone
lazy from rcnn.features.winograd import use_winograd

Proposed = tuple[np.ndarray, np.ndarray]  # an image's pixels and boxes
Forward = Callable[[torch.Tensor], torch.Tensor]  # warped pixels -> the last map
BLANK = np.zeros((1, 1, 3), np.uint8)

# A CPU batch's activations should stay in the cache. AlexNet's first map is the smallest, for its stride of 4.
CPU_BATCH_PIXELS, ALEXNET_BATCH_PIXELS = 8 * 227**2, 16 * 227**2
MPS_BATCH = 64
LARGEST_CUDA_BATCH = 1024
IN_FLIGHT = 3  # for each GPU: enough to keep it busy while results are copied back


class Extractor(Protocol):
    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        """Each image's features, in order. They depend neither on `workers` nor on the other images."""


def open_extractor(network: Network, params: FeatureParams, runtime: Runtime) -> Extractor:
    with repeatable_torch(), torch.no_grad():
        return (WarpExtractor if params.regions == "warp" else MapExtractor)(
            load_backbone(network), params, runtime
        )


def pool5(maps: torch.Tensor, bins: int) -> torch.Tensor:
    """(N, C, h, w) -> (N, C * bins * bins), in the order that published fc6 layers expect."""
    height, width = maps.shape[2:]
    if (height, width) == (bins, bins):
        return maps.flatten(1)
    # As a product, since adaptive pooling on MPS wants sizes that divide, and on CUDA has no repeatable gradient.
    shares = adaptive_avg_pool2d(torch.eye(height * width).view(-1, height, width), bins).flatten(1)
    return (maps.flatten(2) @ upload(shares, maps.device).to(maps.dtype)).flatten(1)


def _copies(backbone: Backbone, runtime: Runtime) -> dict[torch.device, Backbone]:
    """One on each device. They take batches or images in turn."""
    devices = open_devices(runtime)
    copies = [backbone, *(deepcopy(backbone) for _ in devices[1:])]
    return {
        device: copy.to(device, float_type(runtime), memory_format=torch.channels_last)  # type: ignore[call-overload]
        for device, copy in zip(devices, copies, strict=True)
    }


def _threads(devices: Collection[torch.device], workers: int) -> int:
    return workers if CPU in devices else IN_FLIGHT * len(devices)


class WarpExtractor:
    """R-CNN: the backbone runs on every region."""

    def __init__(self, backbone: Backbone, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.mean = params, backbone.mean
        self.networks: dict[torch.device, Forward]
        if runtime.precision == "int8":
            assert isinstance(backbone, PlainBackbone)
            self.networks = {CPU: Int8Backbone(backbone, params)}
        else:
            self.networks = {
                device: _in_floats(copy, device, float_type(runtime))
                for device, copy in _copies(backbone, runtime).items()
            }
        self.batch_size = min(run_on(device, partial(self._fit_batch, device)) for device in self.networks)

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        counts: deque[int] = deque()  # regions of each image that has been batched but not yet returned
        parts: list[Packed] = []
        crops = ordered_map(lambda image: plan_crops(*image, self.params), images, workers)
        batches = zip(self._batches(crops, counts), cycle(self.networks))
        with repeatable_torch():
            for packed in ordered_map(lambda job: self._run(*job), batches, _threads(self.networks, workers)):
                parts.append(packed)
                while counts and sum(map(len, parts)) >= counts[0]:
                    rows, count = concatenate(parts), counts.popleft()
                    parts = [rows[count:]]
                    yield rows[:count]

    def _batches(self, images: Iterable[Crops], counts: deque[int]) -> Iterator[list[Crops]]:
        """Cut the stream of regions into full batches, across images."""
        batch: list[Crops] = []
        for crops in images:
            counts.append(len(crops))
            while len(crops) > (room := self.batch_size - sum(map(len, batch))):
                yield [*batch, crops[:room]]
                batch, crops = [], crops[room:]
            batch.append(crops)
        if batch:
            yield batch

    def _run(self, batch: list[Crops], device: torch.device) -> Packed:
        count = sum(map(len, batch))
        # Always a full batch: libraries choose their kernels, and so their rounding, by its shape.
        filler = plan_crops(BLANK, np.tile([0, 0, 1, 1], (self.batch_size - count, 1)), self.params)

        def work() -> tuple[torch.Tensor, torch.Tensor]:
            maps = self.networks[device](warp([*batch, filler], self.params.size, self.mean, device))
            return quantise(pool5(maps, pool5_bins(self.params))[:count], torch, compact=self.params.compact)

        return checked(*infer(device, work))

    @torch.inference_mode()
    def _fit_batch(self, device: torch.device) -> int:
        size = self.params.size
        if device.type != "cuda":
            pixels = ALEXNET_BATCH_PIXELS if self.params.backbone == "alexnet" else CPU_BATCH_PIXELS
            return MPS_BATCH if device.type == "mps" else max(1, min(64, pixels // size**2))
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        self.networks[device](torch.zeros(32, size, size, 3, device=device))
        per_region = (torch.cuda.max_memory_allocated(device) - before) / 32
        # From total and not free memory, so that other programs do not change the batch and with it the result.
        fitting = torch.cuda.get_device_properties(device).total_memory / 8 / per_region
        return min(LARGEST_CUDA_BATCH, 2 ** int(np.log2(max(fitting, 1))))


def _in_floats(backbone: Backbone, device: torch.device, dtype: torch.dtype) -> Forward:
    if isinstance(backbone, PlainBackbone) and device == CPU and dtype == torch.float32:
        backbone.layers = list(map(use_winograd, backbone.layers))
    return lambda pixels: backbone(backbone.normalise(pixels, dtype)).float()


class MapExtractor:
    """As in Fast R-CNN: the backbone runs once, and regions are pooled from its map later."""

    def __init__(self, backbone: Backbone, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.dtype, self.backbones = params, float_type(runtime), _copies(backbone, runtime)

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        first = list(islice(images := iter(images), 2))
        jobs = zip((pixels for pixels, _ in chain(first, images)), cycle(self.backbones))
        with repeatable_torch(), ThreadPoolExecutor(workers) as threads:
            if len(first) == 1:  # a lone image has the cores to itself
                yield self._run(*next(jobs), threads.map)
            else:
                yield from ordered_map(lambda job: self._run(*job), jobs, _threads(self.backbones, workers))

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
