"""The two methods behind one interface. This is the one place that chooses between them."""

from functools import cache
from typing import Any, Protocol

import numpy as np

from rcnn.choices import Choices
from rcnn.graph import Stage
from rcnn.networks.catalogue import describe
from rcnn.networks.hardware import Hardware
from rcnn.networks.network import Network
from rcnn.networks.packing import Packed
from rcnn.networks.regions import Extractor, LayerReader, Regions
from rcnn.networks.runtime import Runtime
from rcnn.params.block import validate
from rcnn.params.loading import merge, preset_values
from rcnn.params.schema import FeatureParams, Params
from rcnn.shared import method as shared
from rcnn.warped import method as warped


class Method(Protocol):
    def list_stages(self, params: Params) -> list[Stage]:
        """In an order that can be run. Refuses parameters that the method cannot follow."""

    def runtime_for(self, params: FeatureParams, hardware: Hardware | None = None) -> Runtime: ...

    def open_extractor(self, network: Network, params: FeatureParams, runtime: Runtime) -> Extractor:
        """From pixels and boxes to what is stored."""

    def open_reader(
        self, network: Network, params: FeatureParams, runtime: Runtime, layer: str
    ) -> LayerReader:
        """From what is stored to a layer."""

    def stored_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Those of an image's boxes that what is stored for it depends on."""

    def make_regions(self, boxes: np.ndarray, width: int, height: int, stored: Packed) -> Regions: ...

    def stored_bytes(self, params: FeatureParams, boxes: int) -> float:
        """An estimate for one image."""


METHODS: Choices[Method] = {"warp": warped, "shared": shared}


def method_of(params: FeatureParams) -> Method:
    return METHODS[params.regions]


def choices_of(params: FeatureParams) -> list[str]:
    """The entries that a run takes from the tables of `Choices`."""
    return [params.regions, params.backbone, describe(params.backbone).family]


@cache
def every_stage() -> list[Stage]:
    """In every form that a run can have it."""
    forms: list[dict[str, Any]] = [{}, {"proposals.file": "any", "finetune.steps": 1}]
    runs = [form | {"features.regions": regions} for regions in METHODS for form in forms]
    runs.append(preset_values("modern") | {"model.scores": "svm", "model.boxes": "ridge"})
    every_params = [validate(Params, merge({}, run)) for run in runs]
    return [stage for params in every_params for stage in method_of(params.features).list_stages(params)]
