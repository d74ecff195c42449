"""The score from which a model's detections are worth keeping, and what is right and wrong at that score."""

from typing import Any

import numpy as np

from rcnn.evaluation.average_precision import Evaluation
from rcnn.evaluation.box_tables import Found
from rcnn.evaluation.overlaps import overlapping_pairs

CANDIDATES = np.arange(5, 96) / 100
SMOOTHING = 3  # candidates on either side, so that the choice lies inside a good range and not at its edge
# Going from the middle to either end must gain as much F1 as about this many objects are worth.
OBJECTS_TO_CONVINCE = 2
DIGITS = 4


def choose_threshold(evaluation: Evaluation) -> float:
    """Where F1 is best, all classes together. The fewer the objects, the nearer it stays to 0.5."""
    return float(CANDIDATES[_best(_tallies(evaluation).sum(axis=0))])


def crossed_f1(evaluation: Evaluation) -> float:
    """F1 without the flattery of choosing: each half of the images is cut where the other half would cut."""
    even, odd = _tallies(evaluation)
    return round(float(_f1(even[:, _best(odd)] + odd[:, _best(even)])), DIGITS)


def _tallies(evaluation: Evaluation) -> np.ndarray:
    """(2, 3, candidates): for the even and the odd images, the true and false detections kept, and the objects."""
    levels, objects = CANDIDATES.astype(np.float32), evaluation.tables.objects

    def kept(found: Found) -> np.ndarray:
        counts = np.zeros((2, len(levels) + 1), int)
        np.add.at(counts, (found.image % 2, levels.searchsorted(found.scores, side="right")), 1)
        return counts[:, :0:-1].cumsum(axis=1)[:, ::-1]

    true, false = kept(evaluation.hits), sum(map(kept, evaluation.mistakes()))
    wanted = np.bincount(objects.image[~objects.difficult] % 2, minlength=2)
    return np.stack(np.broadcast_arrays(true, false, wanted[:, None]), axis=1)


def _f1(tallies: np.ndarray) -> np.ndarray:
    true, false, objects = tallies
    return 2 * true / np.maximum(true + false + objects, 1)


def _best(tallies: np.ndarray) -> int:
    window = np.full(2 * SMOOTHING + 1, 1 / (2 * SMOOTHING + 1))
    smooth = np.convolve(np.pad(_f1(tallies), SMOOTHING, mode="edge"), window, mode="valid")
    doubt = OBJECTS_TO_CONVINCE / max(tallies[2, 0], 1) * np.linspace(-1, 1, len(CANDIDATES)) ** 2
    return int((smooth - doubt).argmax())


def at_threshold(evaluation: Evaluation, threshold: float) -> dict[str, Any]:
    """Ready for JSON: the figures of `all` classes together, those of each of the `classes`, and the `confusion`.

    Its rows are the objects' classes and its columns the detections', in the order of `classes`. A last row
    holds the detections that found no object, and a last column the objects that were missed.
    """
    tables, objects = evaluation.tables, evaluation.tables.objects
    count, kept = len(tables.names), evaluation.hits.scores >= threshold
    missed = ~objects.difficult
    missed[evaluation.hit_objects[kept]] = False
    confusion = np.diag(np.bincount(evaluation.hits.label[kept], minlength=count + 1))
    # A true detection and its object cancel, so a count is off by the false detections less the missed objects.
    cells, signs = [tables.cells(objects[missed])], [np.full(missed.sum(), -1)]
    for found in evaluation.mistakes():
        false = found[found.scores >= threshold]
        taken = _take_for_another_class(evaluation, false, missed)
        np.add.at(confusion, (np.where(taken >= 0, objects.label[taken].astype(int), count), false.label), 1)
        own, times = np.unique(tables.cells(false), return_counts=True)
        cells.append(own)
        signs.append(times)
    confusion[:count, count] = tables.object_counts(missed)
    distinct, inverse = np.unique(np.concatenate(cells), return_inverse=True)
    miscounted = np.bincount(distinct % count, abs(np.bincount(inverse, np.concatenate(signs))), count)

    columns = np.stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)])[:, :count]
    shown, images = np.flatnonzero(columns.any(axis=0)).tolist(), len(tables.image_ids)
    return {
        "threshold": threshold,
        "all": _figures(columns.sum(axis=1), miscounted.sum() / images),
        "classes": {tables.names[c]: _figures(columns[:, c], miscounted[c] / images) for c in shown},
        "confusion": confusion[np.ix_([*shown, count], [*shown, count])].tolist(),
    }


def commonest_confusions(figures: dict[str, Any], most: int) -> list[tuple[str, str, int]]:
    """From `at_threshold`: the object's class, the class that it was taken for, and how often."""
    names, matrix = list(figures["classes"]), np.array(figures["confusion"])[:-1, :-1]
    np.fill_diagonal(matrix, 0)
    pairs = [(names[row], names[column], int(matrix[row, column])) for row, column in np.argwhere(matrix)]
    return sorted(pairs, key=lambda pair: -pair[2])[:most]


def _take_for_another_class(evaluation: Evaluation, false: Found, missed: np.ndarray) -> np.ndarray:
    """The missed object of another class that each false detection covers, or -1. It is struck from `missed`."""
    objects, near = evaluation.tables.objects, evaluation.tables.objects_near(false)
    rows, targets, overlaps = overlapping_pairs(
        false.boxes, false.image, objects.boxes[near], objects.image[near], evaluation.iou
    )
    taken, order = np.full(len(false), -1), np.lexsort((-overlaps, -false.scores[rows]))
    for row, target in zip(rows[order], near[targets[order]], strict=True):
        if taken[row] < 0 and missed[target] and objects.label[target] != false.label[row]:
            taken[row], missed[target] = target, False
    return taken


def _figures(counts: np.ndarray, count_error: float) -> dict[str, float | None]:
    true, detections, objects = counts.tolist()
    return {
        "objects": objects,
        "detections": detections,
        "precision": round(true / detections, DIGITS) if detections else None,
        "recall": round(true / objects, DIGITS) if objects else None,
        "f1": round(2 * true / (detections + objects), DIGITS),
        "count_error": round(float(count_error), DIGITS),
    }
