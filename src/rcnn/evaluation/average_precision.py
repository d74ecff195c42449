"""PASCAL VOC average precision (Everingham et al., IJCV 2010, section 4.2).

1. `match`: in each image, every detection is true, false or ignored.
2. `count_ahead`: each class's detections are ranked over all images. How many false ones precede each true one?
3. `class_curves`: the k-th true detection, behind f false ones, has precision k / (k + f) and recall k / objects.
4. `eleven_point_ap`, or `Curve.ap_all_points`: the mean of the best precision at each recall or a higher one.

Nearly all detections are false, so they are counted in a second reading instead of being held.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rcnn.boxes import Detections, areas, intersection
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.box_tables import BoxTables, Found, merged_with_order, tabulate

NO_OBJECT = -1


def evaluate(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str], iou: float = 0.5
) -> Evaluation:
    """Scores `detections[i]` against `samples[i]`. `classes` are those that the detector knows.

    `detections` may be lazy. It is read several times, and again by whatever analyses the result.
    """
    if not 0 < iou <= 1:
        raise RcnnError(f"The IoU threshold must be above 0 and at most 1, not {iou}.")
    tables = tabulate(samples, detections, classes)
    if strangers := sorted(tables.detected - set(classes)):
        raise RcnnError(f"There are detections of classes that the detector lacks: {', '.join(strangers)}.")

    true, targets, false = [], [], np.zeros(tables.detection_count, bool)
    for found in tables.batches():
        matches = match(tables, found, iou)
        true.append(found[matches.true])
        targets.append(matches.target[matches.true])
        false[found.serial] = matches.false
    hits, order = merged_with_order(true)
    false_ahead = count_ahead(tables, hits, tables.batches(only=false))
    curves = class_curves(tables, hits, false_ahead, ~tables.objects.difficult)
    return Evaluation(
        ap={name: curve.ap for name, curve in curves.items()},
        ap_all_points={name: curve.ap_all_points for name, curve in curves.items()},
        curves=curves,
        notes=tuple(_notes(tables, curves, classes)),
        iou=iou,
        tables=tables,
        hits=hits,
        hit_objects=np.concatenate(targets)[order],
        false=false,
    )


@dataclass(frozen=True)
class Matches:
    """What became of each detection. One that is neither true nor false is ignored."""

    true: np.ndarray  # (N,) bool
    false: np.ndarray  # (N,) bool
    target: np.ndarray  # (N,) its row of the objects, or NO_OBJECT


def match(tables: BoxTables, found: Found, iou: float) -> Matches:
    """A detection's target is the object of its class that it overlaps most, if their IoU is at least `iou`.

    The best detection of a target is true, and the others are duplicates. A difficult target excuses them all.
    """
    objects, target = tables.objects, np.full(len(found), NO_OBJECT)
    # (N,) detections, and for each the (N, K) objects of its image and class
    for rows, candidates in tables.candidates(found):
        detected, labelled = found.boxes[rows, None], objects.boxes.take(candidates, axis=0)
        shared = intersection(detected, labelled)
        union = areas(detected) + areas(labelled) - shared
        overlaps = np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)
        closest = np.arange(len(rows)), overlaps.argmax(axis=1)
        target[rows] = np.where(overlaps[closest] >= iou, candidates[closest], NO_OBJECT)

    best = np.zeros(len(found), bool)
    best[np.unique(target, return_index=True)[1]] = True  # the first of each, as `found` is best first
    ignored = (target != NO_OBJECT) & objects.difficult[target]
    true = (target != NO_OBJECT) & best & ~ignored
    return Matches(true, ~true & ~ignored, target)


def count_ahead(tables: BoxTables, hits: Found, mistakes: Iterable[Found]) -> np.ndarray:
    """For each of `hits`, how many `mistakes` of its class rank before it."""
    ahead = np.zeros(len(hits), int)
    for _, next_hit in next_hits(tables, hits, mistakes):
        np.add.at(ahead, next_hit, 1)
    return sum_within_classes(tables, hits, ahead)


def next_hits(tables: BoxTables, hits: Found, batches: Iterable[Found]) -> Iterator[tuple[Found, np.ndarray]]:
    """Of each batch, the detections that rank before a hit of their class, and the row of the first such hit."""
    classes = tables.class_rows(hits)
    rankings = [Ranking(hits.scores[rows], hits.serial[rows], tables.detection_count) for rows in classes]
    ends = np.array([rows.stop for rows in classes])
    for found in batches:
        row = np.empty(len(found), int)
        for ranking, rows, own in zip(rankings, classes, tables.class_rows(found), strict=True):
            row[own] = rows.start + ranking.place_of(found.scores[own], found.serial[own])
        before_a_hit = row < ends[found.label]
        yield found[before_a_hit], row[before_a_hit]


class Ranking:
    """Detections of one class in order: the higher score first, and of equal scores the one given first."""

    def __init__(self, scores: np.ndarray, serials: np.ndarray, serial_limit: int) -> None:
        self.negated = np.append(-scores, np.inf)  # ascending, as searchsorted needs, with an end mark
        self.serial_limit = serial_limit
        self.keys = self._keys(scores, serials)

    def place_of(self, scores: np.ndarray, serials: np.ndarray) -> np.ndarray:
        """For each of these other detections, how many of the ranked ones come before it."""
        return self.keys.searchsorted(self._keys(scores, serials))

    def _keys(self, scores: np.ndarray, serials: np.ndarray) -> np.ndarray:
        """Numbers of two digits: the count of higher scores, and then the serial if there is a tie to break."""
        higher = self.negated.searchsorted(-scores)
        tied = self.negated[higher] == -scores
        return higher * self.serial_limit + np.where(tied, serials, 0)


def sum_within_classes(tables: BoxTables, found: Found, counts: np.ndarray) -> np.ndarray:
    """A running total over the rows of `found`, which starts anew with each class."""
    return np.concatenate([counts[rows].cumsum() for rows in tables.class_rows(found)])


def class_curves(
    tables: BoxTables, hits: Found, false_ahead: np.ndarray, wanted: np.ndarray
) -> dict[str, Curve]:
    """The curve of each class that has an object in the mask `wanted`."""
    curves = {}
    for name, rows, objects in zip(
        tables.names, tables.class_rows(hits), tables.object_counts(wanted), strict=True
    ):
        if objects:
            true = np.arange(1, rows.stop - rows.start + 1)
            curves[name] = Curve(true / (true + false_ahead[rows]), int(objects))
    return curves


@dataclass(frozen=True)
class Curve:
    """One class's precision and recall at each true positive, where alone the recall changes."""

    precision: np.ndarray
    objects: int

    @property
    def recall(self) -> np.ndarray:
        return np.arange(1, len(self.precision) + 1) / self.objects

    @property
    def envelope(self) -> np.ndarray:
        """The best precision at this recall or any higher one."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    def precision_at(self, recalls: np.ndarray) -> np.ndarray:
        """On the envelope, and 0 beyond the highest recall."""
        return np.append(self.envelope, 0)[np.searchsorted(self.recall, recalls)]

    @property
    def ap(self) -> float:
        hits = np.arange(1, len(self.precision) + 1)
        return float(eleven_point_ap(hits[:, None], self.precision[:, None], np.array([self.objects]))[0])

    @property
    def ap_all_points(self) -> float:
        return float(self.envelope.sum() / self.objects)


def eleven_point_ap(hits: np.ndarray, precision: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """(points, curves) objects found so far and precision, (curves,) objects in all -> (curves,) AP.

    Recall is compared in whole numbers: a floating-point grid misses recalls of exactly 0.3, 0.6 and 0.7.
    """
    tenths = 10 * hits // objects
    best = np.zeros((11, len(objects)))
    np.maximum.at(best.ravel(), (tenths * len(objects) + np.arange(len(objects))).ravel(), precision.ravel())
    return np.maximum.accumulate(best[::-1]).mean(axis=0)


@dataclass(frozen=True)
class Evaluation:
    """The dictionaries hold the classes that have a test object which is not difficult."""

    ap: dict[str, float]  # 11 recall points, as in VOC2007
    ap_all_points: dict[str, float]  # the whole curve, as from VOC2010 on
    curves: dict[str, Curve]
    notes: tuple[str, ...]
    iou: float
    tables: BoxTables
    hits: Found  # the true detections
    hit_objects: np.ndarray  # (hits,) the row of the object that each has found
    false: np.ndarray  # (detections,) bool, by serial

    @property
    def map(self) -> float:
        return fmean(self.ap.values())

    @property
    def map_all_points(self) -> float:
        return fmean(self.ap_all_points.values())

    def mistakes(self) -> Iterator[Found]:
        """The false detections, in batches."""
        return self.tables.batches(only=self.false)


def _notes(tables: BoxTables, curves: dict[str, Curve], classes: Sequence[str]) -> Iterator[str]:
    names, scored, known = set(tables.names), set(curves), set(classes)
    for reason, concerned in {
        "Left out of the mean, having no test objects (difficult ones aside)": names - scored,
        "AP is 0, as the detector was not trained on these classes": scored - known,
        "AP is 0, as there are no detections of these classes": (scored & known) - tables.detected,
    }.items():
        if concerned:
            yield f"{reason}: {', '.join(sorted(concerned))}."
