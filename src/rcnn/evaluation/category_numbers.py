"""Whether unnamed category ids mean what they were taken to mean."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from rcnn.boxes import Detections, best_match
from rcnn.data.dataset import Sample

SAME_OBJECT_IOU = 0.5


def fits_another_numbering(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str]
) -> bool:
    """Whether more objects would agree with their best detection, if the detections' classes were permuted."""
    number = {name: index for index, name in enumerate(classes)}
    votes = np.zeros((len(classes), len(classes)), int)  # the object's class, the detection's class
    for sample, found in zip(samples, detections, strict=True):
        overlap, target = best_match(found.boxes, sample.boxes)
        close = np.flatnonzero(overlap >= SAME_OBJECT_IOU)
        for row in close[np.unique(target[close], return_index=True)[1]]:  # detections are best first
            votes[number[sample.labels[target[row]]], number[found.labels[row]]] += 1
    return bool(votes[linear_sum_assignment(votes, maximize=True)].sum() > votes.trace())
