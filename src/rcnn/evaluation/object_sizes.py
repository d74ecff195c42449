"""AP on small, medium and large objects."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rcnn.boxes import areas
from rcnn.evaluation.average_precision import Evaluation, class_curves
from rcnn.evaluation.tables import Rows

# Shares of the image's area, not pixels: the detector sees every photo at one working size.
SIZE_LIMITS = (0.01, 0.1)
SIZE_NAMES = ("small", "medium", "large")


@dataclass(frozen=True)
class SizeScore:
    objects: int
    map: float  # 11-point, over the classes that have an object of this size


def ap_by_size(evaluation: Evaluation) -> dict[str, SizeScore]:
    """For each size that occurs. Objects and false detections of other sizes are ignored."""
    tables, matches = evaluation.tables, evaluation.matches

    def size_of(rows: Rows) -> np.ndarray:
        return np.digitize(areas(rows.boxes) / tables.image_areas[rows.image], SIZE_LIMITS)

    object_size = size_of(tables.objects)
    found_size = np.where(matches.target >= 0, object_size[matches.target], size_of(tables.found))
    scores = {}
    for size, name in enumerate(SIZE_NAMES):
        wanted, counted = (object_size == size) & ~tables.objects.difficult, found_size == size
        if wanted.any():
            curves = class_curves(tables, matches.true & counted, matches.false & counted, wanted)
            scores[name] = SizeScore(int(wanted.sum()), fmean(curve.ap for curve in curves.values()))
    return scores
