"""The layers of any boxes, from an image's stored map."""

from collections.abc import Iterator, Sequence

import torch

from rcnn.networks.catalogue import pool5_bins
from rcnn.networks.devices import upload
from rcnn.networks.fully_connected import FullyConnected
from rcnn.networks.network import Network
from rcnn.networks.network_reader import Layers, NetworkReader
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import to_tensors
from rcnn.params.schema import FeatureParams
from rcnn.shared.head import MapHead
from rcnn.shared.map_regions import fractions
from rcnn.shared.pooling import pool

CPU_POOLED_AT_ONCE = 100  # keeps pooling's strips in the cache
GPU_POOLED_AT_ONCE = 2000


class PoolingReader(NetworkReader):
    """Without fine-tuning, as in SPP-net: the pooled map is pool5, below any published fc6 and fc7."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> None:
        super().__init__(runtime, layer)
        self.bins, self.context = pool5_bins(params), params.map_context
        self.fully_connected = FullyConnected.from_arrays(network.head).to(self.device, self.dtype)

    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        values, scales = (
            upload(part, self.device) for part in (regions.stored.values, regions.stored.scales)
        )
        cells = (values.permute(1, 2, 0) * scales).contiguous().to(self.dtype)
        pooled = [pool(cells, boxes, self.bins, self.context) for boxes in _box_pieces(regions, self.device)]
        pool5 = torch.cat(pooled).permute(0, 3, 1, 2).flatten(1)
        yield {"pool5": pool5, **(self.fully_connected(pool5) if above_pool5 else {})}


class HeadReader(NetworkReader):
    """After fine-tuning, all layers come from the trained head."""

    def __init__(self, network: Network, params: FeatureParams, runtime: Runtime, layer: str) -> None:
        super().__init__(runtime, layer)
        outputs, width = network.head["softmax.weight"].shape
        self.head = MapHead(len(network.head["mean"]), width, outputs - 1, params)
        self.head.load_state_dict(to_tensors(network.head))
        self.head.to(self.device, self.dtype)

    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        maps = self.head.prepare(regions.stored)
        return (self.head([(maps, boxes)]) for boxes in _box_pieces(regions, self.device))


def _box_pieces(regions: Regions, device: torch.device) -> Sequence[torch.Tensor]:
    size = CPU_POOLED_AT_ONCE if device.type == "cpu" else GPU_POOLED_AT_ONCE
    return upload(fractions(regions), device).split(size)
