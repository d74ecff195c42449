"""The layers of any boxes, from an image's stored map."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch

from rcnn.boxes import centres, sizes
from rcnn.networks.catalogue import pool5_bins
from rcnn.networks.devices import infer, upload
from rcnn.networks.fully_connected import FullyConnected
from rcnn.networks.network import Network
from rcnn.networks.network_reader import Layers, NetworkReader
from rcnn.networks.packing import Packed, require_finite
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import to_tensors
from rcnn.params.schema import FeatureParams
from rcnn.shared.head import MapHead, Maps
from rcnn.shared.map_regions import DETAIL_CHANNELS, MapRegions, fractions, map_sides, part_of, within
from rcnn.shared.pooling import pool
from rcnn.shared.proposer import best_boxes
from rcnn.shared.tiles import Tile, cut, widen

CPU_POOLED_AT_ONCE = 100  # keeps pooling's strips in the cache
GPU_POOLED_AT_ONCE = 2000
# A head with a pyramid takes a large map in parts, so that its time is linear and its memory flat.
PART_SIDE, PART_MARGIN = 64, 8
# The candidates for proposals in a part: all that score this, and at least so many, or one for so many cells.
LOWEST_LOGIT, FEWEST_CANDIDATES, CELLS_A_CANDIDATE = -3, 100, 5


class PoolingReader(NetworkReader):
    """Without fine-tuning, as in SPP-net: the pooled map is pool5, below any published fc6 and fc7."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> None:
        super().__init__(runtime, layer)
        self.bins, self.context = pool5_bins(params), params.map_context
        self.channels = slice(-DETAIL_CHANNELS if params.map_detail else None)
        self.fully_connected = FullyConnected.from_arrays(network.head).to(self.device, self.dtype)

    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        stored = regions.stored[self.channels]
        values, scales = upload(stored.values, self.device), upload(stored.scales, self.device)
        cells = (values.permute(1, 2, 0) * scales).contiguous().to(self.dtype)
        pooled = [pool(cells, boxes, self.bins, self.context) for boxes in _box_pieces(regions, self.device)]
        pool5 = torch.cat(pooled).permute(0, 3, 1, 2).flatten(1)
        yield {"pool5": pool5, **(self.fully_connected(pool5) if above_pool5 else {})}


class HeadReader(NetworkReader):
    """After fine-tuning, all layers come from the trained head."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> None:
        super().__init__(runtime, layer)
        proposes = any(name.startswith("proposer.") for name in network.head)
        outputs, width = network.head["softmax.weight"].shape
        self.head = MapHead(len(network.head["mean"]), width, outputs - 1, params, proposes=proposes)
        self.head.load_state_dict(to_tensors(network.head))
        self.head.to(self.device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.prepared: WeakKeyDictionary[Packed, Maps] = WeakKeyDictionary()

    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        maps = self._prepare(regions.stored)
        return (self.head(maps, boxes) for boxes in _box_pieces(regions, self.device))

    def layers(self, regions: Regions, *names: str) -> list[np.ndarray]:
        sides = map_sides(regions.stored)
        if not self.head.pyramid or sides.max() <= PART_SIDE or len(regions.boxes) == 0:
            return super().layers(regions, *names)
        boxes = fractions(regions) * sides
        parts = centres(boxes) // (PART_SIDE - 2 * PART_MARGIN) @ [1, sides[0]]
        order = np.argsort(parts, kind="stable")
        pieces = []
        for own in np.split(boxes[order], np.unique(parts[order], return_index=True)[1][1:]):
            seen = own + self.head.context * np.hstack([-sizes(own), sizes(own)])
            window = widen(
                np.hstack([seen[:, :2].min(axis=0), seen[:, 2:].max(axis=0)]), PART_MARGIN, *sides[:2]
            )
            pieces.append(
                super().layers(MapRegions(within(own, window), 1, 1, part_of(regions.stored, window)), *names)
            )
        return [np.concatenate(column)[np.argsort(order)] for column in zip(*pieces, strict=True)]

    def propose(self, regions: Regions, most: int) -> np.ndarray:
        sides = map_sides(regions.stored)
        found = [
            self._propose_in(tile, regions.stored, most)
            for tile in cut(sides[0], sides[1], PART_SIDE, PART_MARGIN)
        ]
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        pixels = (
            boxes[np.argsort(-scores, kind="stable")] / sides * np.tile([regions.width, regions.height], 2)
        )
        return pixels.astype(np.float32)

    def _prepare(self, stored: Packed) -> Maps:
        """Once for proposing, scoring and rescoring."""
        if stored not in self.prepared:
            self.prepared[stored] = self.head.prepare(stored)
        return self.prepared[stored]

    def _propose_in(self, tile: Tile, stored: Packed, most: int) -> tuple[np.ndarray, np.ndarray]:
        def work() -> list[torch.Tensor]:
            assert self.head.proposer is not None
            return [self.head.proposer(self._prepare(part_of(stored, tile.whole)).levels)]

        [outputs] = infer(self.device, work)
        require_finite(outputs)
        columns, rows = sizes(tile.whole).tolist()
        likely = int(np.count_nonzero(outputs[:, 0] > LOWEST_LOGIT))
        candidates = max(likely, FEWEST_CANDIDATES, columns * rows // CELLS_A_CANDIDATE)
        boxes, scores = best_boxes(outputs, columns, rows, candidates)
        boxes = boxes + np.tile(tile.whole[:2], 2)
        # Both parts keep a box on the seam, which is better than neither. Suppression later drops one.
        own = ((centres(boxes) >= tile.core[:2] - 1) & (centres(boxes) <= tile.core[2:] + 1)).all(axis=1)
        return boxes[own][:most], scores[own][:most]


def _box_pieces(regions: Regions, device: torch.device) -> Sequence[torch.Tensor]:
    size = CPU_POOLED_AT_ONCE if device.type == "cpu" else GPU_POOLED_AT_ONCE
    return upload(fractions(regions), device).split(size)
