"""One ranked list from the boxes of many hierarchies (Uijlings et al., section 3.3)."""

from collections.abc import Sequence

import numpy as np

from rcnn.boxes import sizes
from rcnn.params.proposals import Mode


def rank(hierarchies: Sequence[np.ndarray], mode: Mode, seed: int) -> np.ndarray:
    """Each hierarchy's (R, 4) boxes, in the order of merging -> (N, 4) distinct boxes, best first."""
    boxes = np.concatenate(hierarchies)
    positions = np.concatenate([np.arange(len(regions), 0, -1) for regions in hierarchies])
    order = np.argsort(positions * np.random.default_rng(seed).random(len(boxes)))
    boxes = boxes[order]
    boxes = boxes[sizes(boxes).min(axis=1) >= mode.min_box]
    _, first = np.unique(boxes.astype(np.uint16).view(np.uint64), return_index=True)
    return boxes[np.sort(first)]
