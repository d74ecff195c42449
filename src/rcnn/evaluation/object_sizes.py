"""AP on small, medium and large objects."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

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
        return np.digitize(tables.shares(rows), SIZE_LIMITS)

    object_size = size_of(tables.objects)
    strays = np.zeros((len(SIZE_NAMES), len(matches.found)), int)
    for found, row in tables.next_rows(matches.found, evaluation.strays()):
        np.add.at(strays, (size_of(found), row), 1)
    scores = {}
    for size, name in enumerate(SIZE_NAMES):
        wanted = (object_size == size) & ~tables.objects.difficult
        if wanted.any():
            counted = object_size[matches.target] == size
            true, false = matches.true & counted, (matches.false & counted) + strays[size]
            curves = class_curves(tables, matches.found, true, false, wanted)
            scores[name] = SizeScore(int(wanted.sum()), fmean(curve.ap for curve in curves.values()))
    return scores
