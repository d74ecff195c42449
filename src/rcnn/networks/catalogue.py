"""What is known about backbones without loading one."""

from dataclasses import dataclass

from rcnn.choices import Choices
from rcnn.params.schema import FeatureParams


@dataclass(frozen=True)
class KnownBackbone:
    family: str  # see `families.py`
    channels: int
    stride: int = 32
    bins: int = 3  # pool5 is the last map, averaged down to bins x bins
    repository: str | None = None  # on the Hugging Face hub
    revision: str | None = None
    layers: int = 1  # that a shared map holds side by side, each with `channels`


KNOWN: Choices[KnownBackbone] = {
    "alexnet": KnownBackbone("plain", 256, 16, 6),
    "vgg16": KnownBackbone(
        "plain", 512, 16, 7, "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
    ),
    "resnet18": KnownBackbone(
        "timm", 512, 32, 3, "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
    ),
    "resnet50": KnownBackbone(
        "timm", 2048, 32, 2, "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"
    ),
    "dinov2-small": KnownBackbone(
        "dinov2", 384, 14, 4, "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 2
    ),
    "dinov2-base": KnownBackbone(
        "dinov2", 768, 14, 4, "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 2
    ),
    "dinov2-large": KnownBackbone(
        "dinov2", 1024, 14, 4, "facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c", 2
    ),
}
# Any other timm CNN. Its channel count serves only to estimate disk space.
TYPICAL = KnownBackbone("timm", 1280)


def describe(backbone: str) -> KnownBackbone:
    return KNOWN.get(backbone, TYPICAL)


def pool5_bins(params: FeatureParams) -> int:
    return params.bins or describe(params.backbone).bins
