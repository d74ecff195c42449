"""Why detections are false, and what is missed (after Hoiem et al., ECCV 2012)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from rcnn.evaluation.average_precision import Evaluation
from rcnn.evaluation.box_tables import Found, first_of_each, merged, rank_in_group
from rcnn.evaluation.overlaps import overlapping_pairs

# A false positive gets the first of these that applies.
ERROR_TYPES = ("localisation", "similar class", "other class", "background")
LOCALISATION, SIMILAR, OTHER, BACKGROUND = range(4)
# Below this IoU a detection has nothing to do with an object.
MIN_OVERLAP = 0.1

# VOC's groups, with COCO's spellings and its additions to them.
SIMILAR_CLASSES = (
    {"aeroplane", "airplane", "bicycle", "boat", "bus", "car", "motorbike", "motorcycle", "train", "truck"},
    {"bear", "bird", "cat", "cow", "dog", "elephant", "giraffe", "horse", "person", "sheep", "zebra"},
    {"bed", "bench", "chair", "couch", "dining table", "diningtable", "sofa"},
    {"aeroplane", "airplane", "bird"},
)


@dataclass(frozen=True)
class FalsePositive:
    image: int  # index into the samples
    label: str
    box: np.ndarray
    score: float
    kind: str  # one of ERROR_TYPES
    duplicate: bool  # close enough to its object, which a better detection has claimed
    overlap: float  # IoU with the object that decided the kind; 0 for background
    object_label: str | None
    object_box: np.ndarray | None


@dataclass(frozen=True)
class Miss:
    image: int
    label: str
    box: np.ndarray
    share: float  # of the image's area


def similarity(names: Sequence[str]) -> np.ndarray:
    """(C, C) bool. Two classes are similar if they share a group above, or their last word ("reef shark")."""
    words = [name.casefold().replace("_", " ").replace("-", " ").split() for name in names]
    last = np.array(["".join(parts[-1:]) for parts in words])
    member = np.array([[" ".join(parts) in group for group in SIMILAR_CLASSES] for parts in words])
    return ((member @ member.T) | (last[:, None] == last)) & ~np.eye(len(names), dtype=bool)


def count_errors(evaluation: Evaluation) -> dict[str, dict[str, int]]:
    """Class -> error type -> count, among the N best detections of a class that has N objects.

    Further down the ranking nearly everything is background, which costs no AP and would hide the rest.
    """
    tables, hits = evaluation.tables, evaluation.hits
    top = _best_of_each_class(
        chain([hits], evaluation.mistakes()), tables.object_counts(~tables.objects.difficult)
    )
    mistakes = top[~np.isin(top.serial, hits.serial, kind="sort")]
    counts = np.zeros((len(tables.names), len(ERROR_TYPES)), int)
    np.add.at(counts, (mistakes.label, _diagnose(evaluation, mistakes)[0]), 1)
    return {
        name: dict(zip(ERROR_TYPES, row, strict=True))
        for name, row in zip(tables.names, counts.tolist(), strict=True)
        if name in evaluation.ap
    }


def worst_false_positives(evaluation: Evaluation, count: int) -> list[FalsePositive]:
    """The false detections with the highest scores, best first."""
    names, objects = evaluation.tables.names, evaluation.tables.objects
    found = _best_of_each_class(evaluation.mistakes(), np.full(len(names), count))
    rows = np.argsort(-found.scores, kind="stable")[:count]
    return [
        FalsePositive(
            image=int(found.image[row]),
            label=names[found.label[row]],
            box=found.boxes[row],
            score=float(found.scores[row]),
            kind=ERROR_TYPES[kind],
            duplicate=bool(kind == LOCALISATION and overlap >= evaluation.iou),
            overlap=float(overlap),
            object_label=names[objects.label[culprit]] if culprit >= 0 else None,
            object_box=objects.boxes[culprit] if culprit >= 0 else None,
        )
        for row, kind, culprit, overlap in zip(rows, *_diagnose(evaluation, found[rows]), strict=True)
    ]


def worst_misses(evaluation: Evaluation, count: int) -> list[Miss]:
    """Objects not found at any score: each class's largest, then its second, and so on."""
    tables, objects = evaluation.tables, evaluation.tables.objects
    missed = ~objects.difficult
    missed[evaluation.hit_objects] = False
    share = tables.shares(objects)
    rows = np.flatnonzero(missed)[np.argsort(-share[missed], kind="stable")]
    labels = objects.label[rows]
    by_class = [rows[labels == label][:count] for label in labels[np.sort(first_of_each(labels))]]
    in_turn = [row for turn in zip_longest(*by_class) for row in turn if row is not None]
    return [
        Miss(int(objects.image[row]), tables.names[objects.label[row]], objects.boxes[row], float(share[row]))
        for row in in_turn[:count]
    ]


def _best_of_each_class(batches: Iterable[Found], counts: np.ndarray) -> Found:
    def best(found: Found) -> Found:
        return found[rank_in_group(found.label) < counts[found.label]]

    kept = []
    for found in batches:
        kept.append(best(found))
        if sum(map(len, kept)) > 2 * counts.sum():  # rarely enough that the sorting stays linear
            kept = [best(merged(kept))]
    return best(merged(kept))


def _diagnose(evaluation: Evaluation, found: Found) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For these false detections: the error type, the object that decided it (or -1), and the IoU with it."""
    objects = evaluation.tables.objects
    row, candidate, overlap = overlapping_pairs(
        found.boxes, found.image, objects.boxes, objects.image, min(MIN_OVERLAP, evaluation.iou)
    )
    kind_of = np.where(similarity(evaluation.tables.names), SIMILAR, OTHER)
    np.fill_diagonal(kind_of, LOCALISATION)
    kind = kind_of[found.label[row], objects.label[candidate]]
    order = np.lexsort((-overlap, kind))
    best = order[first_of_each(row[order])]
    kinds, culprits, overlaps = np.full(len(found), BACKGROUND), np.full(len(found), -1), np.zeros(len(found))
    kinds[row[best]], culprits[row[best]], overlaps[row[best]] = kind[best], candidate[best], overlap[best]
    return kinds, culprits, overlaps
