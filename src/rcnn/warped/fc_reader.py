"""fc6, fc7 and the softmax of warped regions, from their stored pool5."""

from collections.abc import Iterator

from rcnn.networks.devices import upload
from rcnn.networks.fully_connected import FullyConnected
from rcnn.networks.network import Network
from rcnn.networks.network_reader import Layers, NetworkReader
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime


class FcReader(NetworkReader):
    def __init__(self, network: Network, runtime: Runtime, layer: str) -> None:
        super().__init__(runtime, layer)
        self.fully_connected = FullyConnected.from_arrays(network.head).to(self.device, self.dtype)

    def run(self, regions: Regions, *, above_pool5: bool) -> Iterator[Layers]:
        stored = regions.stored
        pool5 = upload(stored.values, self.device) * upload(stored.scales, self.device)[:, None]
        yield {"pool5": pool5, **(self.fully_connected(pool5.to(self.dtype)) if above_pool5 else {})}
