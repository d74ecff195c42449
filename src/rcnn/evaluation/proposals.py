"""How well ranked proposals cover the objects (Uijlings et al., IJCV 2013, section 5)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypedDict

import numpy as np

from rcnn.boxes import pairwise_iou
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError

RECALL_IOU = 0.5


class ProposalQuality(TypedDict):
    boxes: int  # each image is cut to this many proposals
    mean_boxes: float  # what that leaves an image on average: some have fewer
    mabo: float  # each object's best IoU, averaged within its class and then over classes
    recall: float  # the share of all objects that some proposal covers


def proposal_quality(
    samples: Sequence[Sample], proposals: Iterable[np.ndarray], counts: Sequence[int]
) -> list[ProposalQuality]:
    """One row for each count. `proposals` yields one ranked (N, 4) array a sample; none is kept in memory.

    Difficult objects are left out.
    """
    cuts = np.asarray(counts, np.intp)
    if len(cuts) == 0 or cuts.min() < 1:
        raise RcnnError(f"Proposal counts must be 1 or more, not {list(counts)}.")
    overlap_sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(cuts)))
    objects: dict[str, int] = defaultdict(int)
    covered, used = np.zeros(len(cuts)), np.zeros(len(cuts))
    for sample, boxes in zip_longest(samples, proposals):
        if sample is None or boxes is None:
            raise RcnnError(f"There must be one array of proposals for each of the {len(samples)} images.")
        wanted = ~sample.difficult
        best = _best_overlaps(sample.boxes[wanted], boxes, cuts)
        for name, row in zip(sample.labels[wanted].tolist(), best, strict=True):
            overlap_sums[name] += row
            objects[name] += 1
        covered += (best >= RECALL_IOU).sum(axis=0)
        used += np.minimum(cuts, len(boxes))
    if not objects:
        raise RcnnError("The images have no objects (difficult ones aside) to measure proposals against.")
    mabo = np.mean([overlap_sums[name] / count for name, count in objects.items()], axis=0)
    recall = covered / sum(objects.values())
    return [
        ProposalQuality(
            boxes=int(cut),
            mean_boxes=float(used[i] / len(samples)),
            mabo=float(mabo[i]),
            recall=float(recall[i]),
        )
        for i, cut in enumerate(cuts)
    ]


def _best_overlaps(objects: np.ndarray, boxes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(objects, cuts): each object's best IoU among the first so many boxes."""
    best = np.zeros((len(objects), len(cuts)))
    start = 0
    for stop in np.unique(cuts):
        overlaps = pairwise_iou(objects, boxes[start:stop]).max(axis=1, initial=0)
        best = np.maximum(best, overlaps[:, None] * (cuts >= stop))
        start = stop
    return best
