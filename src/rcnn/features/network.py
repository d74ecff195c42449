"""A network as it is stored: where its backbone comes from, and the weights that are its own."""

from dataclasses import dataclass, field

from rcnn.errors import RcnnError
from rcnn.tensor_file import Arrays, prefixed, under


@dataclass(frozen=True)
class Network:
    origin: dict[str, str]  # backbone, source, sha256, and the hub's revision
    backbone: Arrays = field(default_factory=dict)  # empty where the published weights are used unchanged
    head: Arrays = field(default_factory=dict)  # the layers above pool5

    def to_arrays(self) -> Arrays:
        return prefixed("backbone", self.backbone) | prefixed("head", self.head)

    @staticmethod
    def from_arrays(arrays: Arrays, origin: dict[str, str]) -> Network:
        return Network(origin, under("backbone", arrays), under("head", arrays))

    def require_layer(self, layer: str) -> None:
        if layer != "pool5" and f"{layer}.weight" not in self.head:
            raise RcnnError(
                f"features.layer: these {self.origin['backbone']} weights have no {layer} that fits pool5. "
                "Use pool5, or set finetune.steps above 0 to train that layer."
            )
