"""Images to the features that are stored: pool5 of each warped region, or one map for all regions."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Protocol

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from rcnn.features.backbones import Backbone, PlainBackbone, Run
from rcnn.features.catalogue import describe, pool5_bins
from rcnn.features.devices import float_type, open_device, repeatable_torch, working_on
from rcnn.features.network import Network
from rcnn.features.runtime import Runtime
from rcnn.features.storage import Packed, concatenate, pack
from rcnn.features.warping import Crops, plan_crops, resize, warp
from rcnn.features.weights import load_backbone
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams
lazy from rcnn.features.int8 import Int8Backbone
lazy from rcnn.features.winograd import use_winograd

Proposed = tuple[np.ndarray, np.ndarray]  # an image's pixels and boxes

# A CPU batch's activations should stay in the cache. AlexNet's first map is the smallest, for its stride of 4.
CPU_BATCH_PIXELS, ALEXNET_BATCH_PIXELS = 8 * 227**2, 16 * 227**2
MPS_BATCH = 64
LARGEST_CUDA_BATCH = 1024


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
    return (maps.flatten(2) @ shares.to(maps)).flatten(1)


class WarpExtractor:
    """R-CNN: the backbone runs on every region."""

    def __init__(self, backbone: Backbone, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.mean, self.device = params, backbone.mean, open_device(runtime)
        self.forward: Callable[[torch.Tensor], torch.Tensor]
        if runtime.precision == "int8":
            assert isinstance(backbone, PlainBackbone)
            self.forward = Int8Backbone(backbone, params)
        else:
            dtype = float_type(runtime)
            backbone.to(self.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            if isinstance(backbone, PlainBackbone) and runtime.device == "cpu" and dtype == torch.float32:
                backbone.layers = list(map(use_winograd, backbone.layers))
            self.forward = lambda pixels: backbone(backbone.normalise(pixels, dtype)).float()
        self.batch_size = self._fit_batch()

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        counts: deque[int] = deque()  # regions of each image that has been batched but not yet returned
        parts: list[Packed] = []
        crops = ordered_map(lambda image: plan_crops(*image, self.params, self.device), images, workers)
        # Two batches in flight keep a GPU busy while one is copied back; more would only take its memory.
        in_flight = workers if self.device.type == "cpu" else 2
        with repeatable_torch():
            for packed in ordered_map(self._run, self._batches(crops, counts), in_flight):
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

    @torch.inference_mode()
    def _run(self, batch: list[Crops]) -> Packed:
        with working_on(self.device):
            warped = [warp(crops, self.params.size, self.mean) for crops in batch]
            count = sum(map(len, warped))
            # Always a full batch: libraries choose their kernels, and so their rounding, by its shape.
            pixels = torch.cat([*warped, warped[0].new_zeros(self.batch_size - count, *warped[0].shape[1:])])
            rows = pool5(self.forward(pixels), pool5_bins(self.params))[:count]
            return pack(rows, compact=self.params.compact, library=torch)

    def _fit_batch(self) -> int:
        size = self.params.size
        if self.device.type != "cuda":
            pixels = ALEXNET_BATCH_PIXELS if self.params.backbone == "alexnet" else CPU_BATCH_PIXELS
            return MPS_BATCH if self.device.type == "mps" else max(1, min(64, pixels // size**2))
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        self.forward(torch.zeros(32, size, size, 3, device=self.device))
        per_region = (torch.cuda.max_memory_allocated() - before) / 32
        # From total and not free memory, so that other programs do not change the batch and with it the result.
        fitting = torch.cuda.get_device_properties(self.device).total_memory / 8 / per_region
        return min(LARGEST_CUDA_BATCH, 2 ** int(np.log2(max(fitting, 1))))


class MapExtractor:
    """As in Fast R-CNN: the backbone runs once, and regions are pooled from its map later."""

    def __init__(self, backbone: Backbone, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.device, self.dtype = params, open_device(runtime), float_type(runtime)
        self.backbone = backbone.to(self.device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        first = list(islice(images := iter(images), 2))
        with repeatable_torch(), ThreadPoolExecutor(workers) as threads:
            if len(first) == 1:  # a lone image has the cores to itself
                yield self._run(first[0], threads.map)
            else:
                yield from ordered_map(self._run, chain(first, images), workers)

    @torch.inference_mode()
    def _run(self, image: Proposed, run: Run = map) -> Packed:
        pixels, _ = image
        # Every image gets about map_size squared pixels, in whole cells of the map.
        stride = describe(self.params.backbone).stride
        sides = np.array(pixels.shape[1::-1])
        cells = np.round(sides * self.params.map_size / np.sqrt(sides.prod()) / stride)
        width, height = stride * np.clip(cells, 4, 3 * self.params.map_size // stride).astype(int)
        with working_on(self.device):
            images = torch.tensor(resize(pixels, width, height), device=self.device)[None]
            maps = self.backbone.shared_map(self.backbone.normalise(images, self.dtype), run)
            return pack(maps[0].float(), compact=self.params.compact, library=torch)
