"""A network as it is stored: where its backbone comes from, and the weights that are its own."""

from dataclasses import dataclass, field, replace

from rcnn.errors import RcnnError
from rcnn.tensor_file import Arrays, prefixed, under


@dataclass(frozen=True)
class Network:
    origin: dict[str, str]  # backbone, source, sha256, and the hub's revision
    backbone: Arrays = field(default_factory=dict)  # empty where the published weights are used unchanged
    head: Arrays = field(default_factory=dict)  # the layers above pool5

    @property
    def finetuned(self) -> bool:
        return "softmax.weight" in self.head

    def to_arrays(self) -> Arrays:
        return prefixed("backbone", self.backbone) | prefixed("head", self.head)

    @staticmethod
    def from_arrays(arrays: Arrays, origin: dict[str, str]) -> Network:
        return Network(origin, under("backbone", arrays), under("head", arrays))

    def up_to(self, layer: str) -> Network:
        """Without the published fc6 and fc7 if `layer` lies below them. They are most of the weights."""
        return replace(self, head={}) if layer == "pool5" and not self.finetuned else self

    def require_layer(self, layer: str) -> None:
        if layer != "pool5" and f"{layer}.weight" not in self.head:
            raise RcnnError(
                f"features.layer: these {self.origin['backbone']} weights have no {layer} that fits pool5. "
                "Use pool5, or set finetune.steps above 0 to train that layer."
            )
