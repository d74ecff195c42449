"""R-CNN: selective search, CNN features, per-class SVMs and box regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rcnn.boxes import Detections
    from rcnn.detector.detector import Detector
    from rcnn.errors import RcnnError
    from rcnn.pipeline.api import train
    from rcnn.proposals.search import hierarchy, selective_search

__version__ = "0.1.0"
__all__ = ["Detections", "Detector", "RcnnError", "hierarchy", "selective_search", "train"]

# Imported on first use: torch alone takes seconds, and selective search does not need it.
_MODULES = {
    "Detections": "boxes",
    "Detector": "detector.detector",
    "RcnnError": "errors",
    "hierarchy": "proposals.search",
    "selective_search": "proposals.search",
    "train": "pipeline.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rcnn' has no attribute {name!r}")
    return getattr(import_module(f"rcnn.{_MODULES[name]}"), name)
