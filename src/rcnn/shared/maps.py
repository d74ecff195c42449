"""Images to the maps that are stored for them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice

import numpy as np
import torch
from torch.nn.functional import interpolate

from rcnn.data.resizing import resize
from rcnn.networks.backbone import Run
from rcnn.networks.catalogue import describe
from rcnn.networks.devices import float_type, infer, upload
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed, checked, concatenate, quantise
from rcnn.networks.regions import Proposed
from rcnn.networks.replicas import copies_on_devices, feeding_threads
from rcnn.networks.runtime import Runtime
from rcnn.networks.torch_settings import repeatable_torch
from rcnn.networks.weights import load_backbone
from rcnn.parallel import ordered_map
from rcnn.params.schema import FeatureParams
from rcnn.shared.map_regions import DETAIL_SIDE
from rcnn.shared.scale import map_shape
from rcnn.shared.tiles import Tile, cut, slices

MARGIN = 2  # cells by which a tile sees beyond the part of it that is kept


class MapExtractor:
    """As in Fast R-CNN: the backbone runs once, and regions are pooled from its map later."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime) -> None:
        self.params, self.dtype, self.stride = params, float_type(runtime), describe(params.backbone).stride
        with repeatable_torch():
            backbone = load_backbone(network)
            backbone.take_shortcuts(
                sparse=params.map_quick, int8=runtime.precision == "int8", dtype=self.dtype
            )
            self.backbones = copies_on_devices(backbone, runtime)

    def __call__(self, images: Iterable[Proposed], workers: int) -> Iterator[Packed]:
        return self.views(((pixels, 1) for pixels, _ in images), workers)

    def views(self, images: Iterable[tuple[np.ndarray, float]], workers: int) -> Iterator[Packed]:
        """The map of each image, at its zoom."""
        layouts: deque[list[Tile]] = deque()

        def tiles() -> Iterator[np.ndarray]:
            for pixels, zoom in images:
                columns, rows = map_shape(pixels.shape[1], pixels.shape[0], self.params, zoom)
                resized = resize(pixels, columns * self.stride, rows * self.stride)
                layouts.append(
                    layout := cut(columns, rows, self.params.map_tile or max(columns, rows), MARGIN)
                )
                yield from (resized[slices(tile.whole * self.stride)] for tile in layout)

        first = list(islice(pieces := tiles(), 2))
        jobs = zip(chain(first, pieces), cycle(self.backbones))
        with repeatable_torch(), ThreadPoolExecutor(workers) as threads:
            if len(first) == 1:  # a lone tile has the cores to itself
                yield self._run(*next(jobs), threads.map)
                return
            maps = ordered_map(lambda job: self._run(*job), jobs, feeding_threads(self.backbones, workers))
            for start in maps:
                layout = layouts.popleft()
                yield (
                    start
                    if len(layout) == 1
                    else _join(layout, chain([start], islice(maps, len(layout) - 1)))
                )

    def _run(self, pixels: np.ndarray, device: torch.device, run: Run = map) -> Packed:
        backbone = self.backbones[device]

        def work() -> tuple[torch.Tensor, torch.Tensor]:
            maps = backbone.shared_map(backbone.normalise(upload(pixels, device)[None], self.dtype), run)
            shape = pixels.shape[0] // self.stride, pixels.shape[1] // self.stride
            # AlexNet loses a cell, and tiles have to fit.
            if self.params.map_tile and maps.shape[2:] != shape:
                maps = interpolate(maps, shape, mode="bilinear")
            return quantise(maps[0].float(), torch, compact=self.params.compact)

        packed = checked(*infer(device, work))
        return (
            concatenate([packed, _detail(pixels, *packed.values.shape[1:])])
            if self.params.map_detail
            else packed
        )


def _detail(pixels: np.ndarray, rows: int, columns: int) -> Packed:
    """The pixels themselves as further channels: a small picture of each quarter of a cell."""
    small = resize(pixels, 2 * DETAIL_SIDE * columns, 2 * DETAIL_SIDE * rows)
    quarters = (small ^ 128).view(np.int8).reshape(rows, 2, DETAIL_SIDE, columns, 2, DETAIL_SIDE, 3)
    channels = quarters.transpose(1, 4, 2, 5, 6, 0, 3).reshape(-1, rows, columns)
    return Packed(channels, np.full(len(channels), 1 / 128, np.float32))


def _join(layout: Sequence[Tile], maps: Iterable[Packed]) -> Packed:
    """One map from its tiles' cores. It is written in place, since it may be most of the memory in use."""
    scales: list[np.ndarray] = []
    columns, rows = layout[-1].core[2:]
    for tile, packed in zip(layout, maps, strict=True):
        if not scales:
            values = np.empty((len(packed), rows, columns), packed.values.dtype)
        values[:, *slices(tile.core)] = packed.values[:, *slices(tile.core_in_whole)]
        scales.append(packed.scales)
    common = np.max(scales, axis=0)
    if values.dtype == np.int8:
        for tile, own in zip(layout, scales, strict=True):
            values[:, *slices(tile.core)] = np.rint(
                values[:, *slices(tile.core)] * (own / common)[:, None, None]
            )
    return Packed(values, common)
