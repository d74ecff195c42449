"""Images to the features that are stored for them: pool5 of each warped region."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from rcnn.choices import Choices
from rcnn.networks.backbone import Backbone
from rcnn.networks.catalogue import describe, pool5_bins
from rcnn.networks.devices import CPU, float_type, infer, run_on, upload
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed, checked, concatenate, quantise
from rcnn.networks.regions import Proposed
from rcnn.networks.replicas import copies_on_devices, feeding_threads
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_torch
from rcnn.networks.weights import load_backbone
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams
from rcnn.warped.warping import Crops, plan_crops, warp
lazy from rcnn.networks.plain import PlainBackbone
lazy from rcnn.warped.int8 import Int8Backbone
lazy from rcnn.warped.winograd import use_winograd

type Forward = Callable[[torch.Tensor], torch.Tensor]  # warped pixels -> the last map
type Forwards = dict[torch.device, Forward]
BLANK = np.zeros((1, 1, 3), np.uint8)

# A CPU batch's activations should stay in the cache. AlexNet's first map is the smallest, for its stride of 4.
CPU_BATCH_PIXELS, ALEXNET_BATCH_PIXELS = 8 * 227**2, 16 * 227**2
MPS_BATCH = 64
LARGEST_CUDA_BATCH = 1024


def pool5(maps: torch.Tensor, bins: int) -> torch.Tensor:
    """(N, C, h, w) -> (N, C * bins * bins), in the order that published fc6 layers expect."""
    height, width = maps.shape[2:]
    if (height, width) == (bins, bins):
        return maps.flatten(1)
    # As a product, since adaptive pooling on MPS wants sizes that divide, and on CUDA has no repeatable gradient.
    shares = adaptive_avg_pool2d(torch.eye(height * width).view(-1, height, width), bins).flatten(1)
    return (maps.flatten(2) @ upload(shares, maps.device).to(maps.dtype)).flatten(1)


def _in_floats(backbone: Backbone, params: FeatureParams, runtime: Runtime) -> Forwards:
    def forward(copy: Backbone, pixels: torch.Tensor) -> torch.Tensor:
        return copy(copy.normalise(pixels, float_type(runtime))).float()

    return {device: partial(forward, copy) for device, copy in copies_on_devices(backbone, runtime).items()}


def _plain(backbone: PlainBackbone, params: FeatureParams, runtime: Runtime) -> Forwards:
    if runtime.precision == "int8":
        return {CPU: Int8Backbone(backbone, params)}
    forwards = _in_floats(backbone, params, runtime)
    if CPU in forwards and runtime.precision == "float32":
        backbone.layers = list(map(use_winograd, backbone.layers))
    return forwards


# Families that have a faster way than torch's own.
FASTER: Choices[Callable[..., Forwards]] = {"plain": _plain}


class WarpExtractor:
    """R-CNN: the backbone runs on every region."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime) -> None:
        with repeatable_torch(), torch.no_grad():
            backbone = load_backbone(network)
            self.params, self.mean = params, backbone.mean
            self.networks = FASTER.get(describe(params.backbone).family, _in_floats)(
                backbone, params, runtime
            )
            self.batch_size = min(
                run_on(device, partial(self._fit_batch, device)) for device in self.networks
            )

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        counts: deque[int] = deque()  # regions of each image that has been batched but not yet returned
        parts: list[Packed] = []
        crops = ordered_map(lambda image: plan_crops(*image, self.params), images, workers)
        batches = zip(self._batches(crops, counts), cycle(self.networks))
        with repeatable_torch():
            for packed in ordered_map(
                lambda job: self._run(*job), batches, feeding_threads(self.networks, workers)
            ):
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
