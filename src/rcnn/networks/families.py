"""Which class builds a backbone."""

from collections.abc import Callable

from rcnn.choices import Choices
from rcnn.networks.backbone import Backbone
from rcnn.networks.catalogue import describe
lazy from rcnn.networks.dinov2 import Dinov2
lazy from rcnn.networks.plain import PlainBackbone
lazy from rcnn.networks.timm_cnn import TimmBackbone

# In lambdas, so that only the family in use is imported.
FAMILIES: Choices[Callable[[str], Backbone]] = {
    "plain": lambda name: PlainBackbone(name),
    "timm": lambda name: TimmBackbone(name),
    "dinov2": lambda name: Dinov2(name),
}


def build_backbone(name: str) -> Backbone:
    """The architecture with random weights, drawn from torch's global generator."""
    return FAMILIES[describe(name).family](name).eval()
