"""AP on small, medium and large objects."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rcnn.evaluation.average_precision import (
    NO_OBJECT,
    Evaluation,
    class_curves,
    match,
    next_hits,
    sum_within_classes,
)
from rcnn.evaluation.box_tables import Found, Rows

# Shares of the image's area, not pixels: the detector sees every photo at one working size.
SIZE_LIMITS = (0.01, 0.1)
SIZE_NAMES = ("small", "medium", "large")


@dataclass(frozen=True)
class SizeScore:
    objects: int
    map: float  # 11-point, over the classes that have an object of this size


def ap_by_size(evaluation: Evaluation) -> dict[str, SizeScore]:
    """For each size that occurs. Objects and false detections of other sizes are ignored."""
    tables, hits = evaluation.tables, evaluation.hits

    def size_of(rows: Rows) -> np.ndarray:
        return np.digitize(tables.shares(rows), SIZE_LIMITS)

    def counted_size(found: Found) -> np.ndarray:
        """A hit or a duplicate has its object's size."""
        target = match(tables, found, evaluation.iou).target
        return np.where(target == NO_OBJECT, size_of(found), object_size[target])

    object_size = size_of(tables.objects)
    hit_size = object_size[evaluation.hit_objects]
    false = np.zeros((len(SIZE_NAMES), len(hits)), int)
    for found, next_hit in next_hits(tables, hits, evaluation.mistakes()):
        np.add.at(false, (counted_size(found), next_hit), 1)
    scores = {}
    for size, name in enumerate(SIZE_NAMES):
        wanted, own = (object_size == size) & ~tables.objects.difficult, hit_size == size
        if wanted.any():
            false_ahead = sum_within_classes(tables, hits, false[size])
            curves = class_curves(tables, hits[own], false_ahead[own], wanted)
            scores[name] = SizeScore(int(wanted.sum()), fmean(curve.ap for curve in curves.values()))
    return scores
