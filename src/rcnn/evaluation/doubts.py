"""Which labels are probably wrong, judged by a detector that has not learnt from their image.

Each kind of mistake has a doubt from 0 to 1: how sure the detector is of something else, times how little it
supports the label. The constants were chosen with `benchmarks/audit.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rcnn.boxes import Detections, areas, best_match, pairwise_intersection, pairwise_iou, survivors
from rcnn.data.dataset import Sample
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.opinions import Opinion

KINDS = MISSING, WRONG_CLASS, LOOSE, NOTHING = "missing object", "wrong class", "loose box", "box on nothing"
LEAST_DOUBT = 0.2  # to be listed
NEAR_IOU = 0.25  # from here on a detection belongs to the label that it overlaps most
LOOSE_IOU, TIGHT_IOU = 0.45, 0.75  # between these, a label goes from clearly loose to good
LABEL_ODDS = 10  # a label's class is in doubt once another scores this many times as much
FAINT = 0.06  # a box whose scores add up to this is half in doubt
MOST_FOR_NOTHING = 0.8  # the detector may just have missed a hard object
CLASS_POWER, LOOSE_POWER = 0.125, 0.5  # these bring the kinds' doubts to one scale
PART = 0.5  # of its doubt is lost by a detection inside a label of its class
WEAK_MAP = 0.5


@dataclass(frozen=True)
class Suspect:
    sample: Sample
    kind: str
    doubt: float
    box: np.ndarray  # the label's, or the missing object's
    label: str | None  # None for a missing object
    suggested_label: str | None = None  # both None for a box on nothing
    suggested_box: np.ndarray | None = None

    @property
    def summary(self) -> str:
        if self.kind == WRONG_CLASS:
            return f"{self.kind}, {self.label} looks like {self.suggested_label}"
        return f"{self.kind}, {self.label or self.suggested_label}"


def rank_suspects(
    samples: Sequence[Sample], opinions: Sequence[Opinion], classes: Sequence[str]
) -> list[Suspect]:
    """Likeliest first. `opinions[i]` is of `samples[i]`, and scores `classes`."""
    suspects = (
        suspect
        for sample, opinion in zip(samples, opinions, strict=True)
        for suspect in _suspects_in(sample, opinion, list(classes))
        if suspect.doubt >= LEAST_DOUBT
    )
    return sorted(suspects, key=lambda suspect: -suspect.doubt)


def _suspects_in(sample: Sample, opinion: Opinion, classes: list[str]) -> Iterator[Suspect]:
    """A label is suspected once, of its likeliest mistake. Difficult ones are not, but they explain detections."""
    found = opinion.found
    overlap, nearest = best_match(found.boxes, sample.boxes)
    for row in np.flatnonzero(~sample.difficult).tolist():
        near = found[(nearest == row) & (overlap >= NEAR_IOU)]
        doubts = _doubts_about(sample, row, opinion.at_labels[row], near, classes)
        yield max(doubts, key=lambda suspect: suspect.doubt)
    yield from _missing(sample, found[overlap < NEAR_IOU])


def _doubts_about(
    sample: Sample, row: int, scores: np.ndarray, near: Detections, classes: list[str]
) -> Iterator[Suspect]:
    box, label = sample.boxes[row], str(sample.labels[row])
    own, alike = float(scores[classes.index(label)]), near[near.labels == label]
    anything = float(scores.sum() + near.scores.max(initial=0))
    yield Suspect(sample, NOTHING, MOST_FOR_NOTHING * FAINT / (FAINT + anything), box, label)

    if (best := classes[scores.argmax()]) != label:
        other = float(scores.max())
        doubt = other / (other + LABEL_ODDS * own) * other**CLASS_POWER
        yield Suspect(sample, WRONG_CLASS, doubt, box, label, best, box)

    if len(alike) and (score := float(alike.scores[0])) > own:
        looseness = np.interp(pairwise_iou(alike.boxes[:1], box[None]).item(), [LOOSE_IOU, TIGHT_IOU], [1, 0])
        yield Suspect(
            sample,
            LOOSE,
            float(looseness * (score - own) ** LOOSE_POWER),
            box,
            label,
            label,
            alike.boxes[0],
        )


def _missing(sample: Sample, unlabelled: Detections) -> Iterator[Suspect]:
    """Once each, though several classes may fire. One inside a label of its class is mostly a part, or in a crowd."""
    unlabelled = unlabelled[unlabelled.scores >= LEAST_DOUBT]
    inside = pairwise_intersection(unlabelled.boxes, sample.boxes) / areas(unlabelled.boxes)[:, None]
    inside *= unlabelled.labels[:, None] == sample.labels
    doubts = unlabelled.scores * (1 - np.where(sample.crowd, inside, PART * inside).max(axis=1, initial=0))
    for row in survivors(unlabelled.boxes, doubts, 0.5):
        box = unlabelled.boxes[row]
        yield Suspect(sample, MISSING, float(doubts[row]), box, None, str(unlabelled.labels[row]), box)


def reliability_notes(
    samples: Sequence[Sample], opinions: Sequence[Opinion], classes: Sequence[str]
) -> list[str]:
    score = evaluate(samples, [opinion.found for opinion in opinions], classes).map
    note = f"The audit's models score mAP {100 * score:.1f} on the images that they judged"
    return [
        note + (". That is weak, so most suspects will be their own mistakes" if score < WEAK_MAP else "")
    ]
