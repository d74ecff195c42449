"""Everything that the report shows of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class RunResults:
    title: str
    synthetic: bool  # generated scenes, which every figure then says
    classes: Sequence[str]  # those that the detector knows
    samples: Sequence[Sample]  # the test images
    detections: Sequence[Detections]  # one for each sample
    detections_without_bbox: Sequence[Detections]
    iou: float
    # As in metrics.json: map, map_without_bbox, map_all_points, coco_ap, ap, proposals {mabo, recall, boxes}.
    metrics: Mapping[str, Any]
    proposal_curve: Rows  # boxes, mabo, recall
    mining: Rows = ()  # class, round, images, objective, cache_size
    losses: Rows = ()  # step, loss
    params: Mapping[str, Any] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
