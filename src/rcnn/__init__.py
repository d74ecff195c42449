"""R-CNN: selective search, CNN features, per-class SVMs and box regression."""

# Lazy, since torch alone takes seconds and selective search does not need it.
lazy from rcnn.boxes import Detections
lazy from rcnn.detector.detector import Detector
lazy from rcnn.detector.result import Result
lazy from rcnn.errors import RcnnError
lazy from rcnn.evaluation.stored_detections import load_detections
lazy from rcnn.pipeline.api import train
lazy from rcnn.proposals.search import hierarchy, selective_search

__version__ = "0.1.0"
__all__ = [
    "Detections",
    "Detector",
    "RcnnError",
    "Result",
    "hierarchy",
    "load_detections",
    "selective_search",
    "train",
]
