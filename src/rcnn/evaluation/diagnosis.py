"""The likely reasons for a poor result, in words."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from rcnn.data.dataset import Sample

POOR_AP = 0.5
FEW_OBJECTS = 30
LOW_RECALL = 0.8
MANY_TOO_SMALL = 0.2
MOST_NAMED = 5


def diagnose(
    ap: Mapping[str, float], training: Sequence[Sample], recall: float, too_small: float
) -> list[str]:
    """`recall` is the proposals', and `too_small` the share of training objects that the scale cannot show."""
    counts = Counter(name for sample in training for name in sample.labels[~sample.difficult].tolist())
    reasons = []
    if rare := sorted(
        (name for name in ap if ap[name] < POOR_AP and counts[name] < FEW_OBJECTS), key=counts.__getitem__
    ):
        named = ", ".join(f"{name} ({counts[name]})" for name in rare[:MOST_NAMED])
        more = f" and {len(rare) - MOST_NAMED} more" if rare[MOST_NAMED:] else ""
        reasons.append(
            f"These weak classes have few training objects: {named}{more}. Label {FEW_OBJECTS} or more of each."
        )
    if np.mean(list(ap.values())) >= POOR_AP:
        return reasons
    if too_small > MANY_TOO_SMALL:
        reasons.append(
            f"{too_small:.0%} of the training objects are too small for the scale at which the network sees the "
            "images. Raise features.map_size."
        )
    if recall < LOW_RECALL:
        reasons.append(
            f"The proposals cover only {recall:.0%} of the test objects, and the others can hardly be found. "
            "Selective search misses small and faint objects, which learned proposals find, given enough examples."
        )
    return reasons or [
        "The result is poor, though objects are many and proposed. See the report's worst errors for wrong labels."
    ]
