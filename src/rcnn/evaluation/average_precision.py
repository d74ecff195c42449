"""PASCAL VOC average precision (Everingham et al., IJCV 2010, section 4.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.tables import Found, Tables, first_of_each, tabulate


@dataclass(frozen=True)
class Matches:
    """What became of each of these detections. One that is neither true nor false is ignored."""

    found: Found
    true: np.ndarray  # (N,) bool
    false: np.ndarray  # (N,) bool
    target: np.ndarray  # (N,) the row of the object that it overlaps most; -1 for a stray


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


@dataclass(frozen=True)
class Evaluation:
    """The dictionaries hold the classes that have a test object which is not difficult."""

    ap: dict[str, float]  # 11 recall points, as in VOC2007
    ap_all_points: dict[str, float]  # the whole curve, as from VOC2010 on
    curves: dict[str, Curve]
    notes: tuple[str, ...]
    iou: float
    tables: Tables
    matches: Matches  # of all detections but the strays

    @property
    def map(self) -> float:
        return fmean(self.ap.values())

    @property
    def map_all_points(self) -> float:
        return fmean(self.ap_all_points.values())

    @property
    def hits(self) -> Found:
        """The true detections."""
        return self.matches.found[self.matches.true]

    def strays(self) -> Iterator[Found]:
        return self.tables.strays(self.tables.batches(), self.matches.found)

    def mistakes(self) -> Iterator[Found]:
        """The false detections, in batches."""
        yield self.matches.found[self.matches.false]
        yield from self.strays()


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
    close = tables.close(tables.batches(), iou)
    matches = match(tables, close, iou)
    strays = tables.count_ahead(close, tables.strays(tables.batches(), close))
    curves = class_curves(tables, close, matches.true, matches.false + strays, ~tables.objects.difficult)
    return Evaluation(
        ap={name: curve.ap for name, curve in curves.items()},
        ap_all_points={name: curve.ap_all_points for name, curve in curves.items()},
        curves=curves,
        notes=tuple(_notes(tables, curves, classes)),
        iou=iou,
        tables=tables,
        matches=matches,
    )


def match(tables: Tables, found: Found, iou: float) -> Matches:
    """Each detection takes the object of its class that it overlaps most; only the first to do so is true."""
    row, candidate, overlap = tables.pairs(found, iou)
    order = np.lexsort((candidate, -overlap))
    best = order[first_of_each(row[order])]
    target = np.full(len(found), -1, np.int32)
    target[row[best]] = candidate[best]

    ignored = (target >= 0) & tables.objects.difficult[target]
    true = np.zeros(len(target), bool)
    true[first_of_each(target)] = True
    true &= (target >= 0) & ~ignored
    return Matches(found, true, ~true & ~ignored, target)


def class_curves(
    tables: Tables, found: Found, true: np.ndarray, false: np.ndarray, wanted: np.ndarray
) -> dict[str, Curve]:
    """The curve of each class that has an object in the mask `wanted`.

    For each row of `found`, `false` counts the false detections since the row before, itself included.
    """
    curves = {}
    for name, rows, count in zip(
        tables.names, tables.class_rows(found), tables.object_counts(wanted), strict=True
    ):
        if count:
            mistakes = np.cumsum(false[rows])[true[rows]]
            hits = np.arange(1, len(mistakes) + 1)
            curves[name] = Curve(hits / (hits + mistakes), int(count))
    return curves


def eleven_point_ap(hits: np.ndarray, precision: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """(points, curves) objects found so far and precision, (curves,) objects in all -> (curves,) AP.

    Recall is compared in whole numbers: a floating-point grid misses recalls of exactly 0.3, 0.6 and 0.7.
    """
    tenths = 10 * hits // objects
    best = np.zeros((11, len(objects)))
    np.maximum.at(best.ravel(), (tenths * len(objects) + np.arange(len(objects))).ravel(), precision.ravel())
    return np.maximum.accumulate(best[::-1]).mean(axis=0)


def _notes(tables: Tables, curves: dict[str, Curve], classes: Sequence[str]) -> Iterator[str]:
    names, scored, known = set(tables.names), set(curves), set(classes)
    for reason, concerned in {
        "Left out of the mean, having no test objects (difficult ones aside)": names - scored,
        "AP is 0, as the detector was not trained on these classes": scored - known,
        "AP is 0, as there are no detections of these classes": (scored & known) - tables.detected,
    }.items():
        if concerned:
            yield f"{reason}: {', '.join(sorted(concerned))}."
