"""PASCAL VOC average precision (Everingham et al., IJCV 2010, section 4.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.tables import Tables, first_of_each, overlapping_pairs, tabulate


@dataclass(frozen=True)
class Matches:
    """What became of each row of `Tables.found`. A detection that is neither true nor false is ignored."""

    true: np.ndarray  # (N,) bool
    false: np.ndarray  # (N,) bool
    target: (
        np.ndarray
    )  # (N,) the row of the object that it overlaps most, or -1 if none reaches the threshold


@dataclass(frozen=True)
class Curve:
    """One class's precision and recall at each true positive, where alone the recall changes."""

    precision: np.ndarray
    scores: np.ndarray
    objects: int

    @property
    def recall(self) -> np.ndarray:
        return np.arange(1, len(self.precision) + 1) / self.objects

    @property
    def envelope(self) -> np.ndarray:
        """The best precision at this recall or any higher one."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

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
    matches: Matches

    @property
    def map(self) -> float:
        return fmean(self.ap.values())

    @property
    def map_all_points(self) -> float:
        return fmean(self.ap_all_points.values())


def evaluate(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str], iou: float = 0.5
) -> Evaluation:
    """Scores `detections[i]` against `samples[i]`. `classes` are those that the detector knows."""
    if not 0 < iou <= 1:
        raise RcnnError(f"The IoU threshold must be above 0 and at most 1, not {iou}.")
    tables = tabulate(samples, detections, classes)
    strangers = sorted({tables.names[label] for label in np.unique(tables.found.label)} - set(classes))
    if strangers:
        raise RcnnError(f"There are detections of classes that the detector lacks: {', '.join(strangers)}.")
    matches = match(tables, iou)
    curves = class_curves(tables, matches.true, matches.false, ~tables.objects.difficult)
    return Evaluation(
        ap={name: curve.ap for name, curve in curves.items()},
        ap_all_points={name: curve.ap_all_points for name, curve in curves.items()},
        curves=curves,
        notes=tuple(_notes(tables, curves, classes)),
        iou=iou,
        tables=tables,
        matches=matches,
    )


def match(tables: Tables, iou: float) -> Matches:
    """Each detection takes the object of its class that it overlaps most; only the first to do so is true."""
    found, objects = tables.found, tables.objects
    row, candidate, overlap = overlapping_pairs(
        found.boxes, tables.cells(found), objects.boxes, tables.cells(objects), iou
    )
    order = np.lexsort((candidate, -overlap))
    best = order[first_of_each(row[order])]
    target = np.full(len(found.scores), -1, np.int32)
    target[row[best]] = candidate[best]

    ignored = (target >= 0) & objects.difficult[target]
    true = np.zeros(len(target), bool)
    true[first_of_each(target)] = True
    true &= (target >= 0) & ~ignored
    return Matches(true, ~true & ~ignored, target)


def class_curves(tables: Tables, true: np.ndarray, false: np.ndarray, wanted: np.ndarray) -> dict[str, Curve]:
    """The curve of each class that has an object in the mask `wanted`."""
    curves = {}
    for name, rows, count in zip(
        tables.names, tables.class_rows(), tables.object_counts(wanted), strict=True
    ):
        if count:
            mistakes = np.cumsum(false[rows])[true[rows]]
            hits = np.arange(1, len(mistakes) + 1)
            curves[name] = Curve(hits / (hits + mistakes), tables.found.scores[rows][true[rows]], int(count))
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
    silent = {
        name for name, rows in zip(tables.names, tables.class_rows(), strict=True) if rows.start == rows.stop
    }
    for reason, names in {
        "Left out of the mean, having no test objects (difficult ones aside)": set(tables.names)
        - set(curves),
        "AP is 0, as the detector was not trained on these classes": set(curves) - set(classes),
        "AP is 0, as there are no detections of these classes": set(curves) & set(classes) & silent,
    }.items():
        if names:
            yield f"{reason}: {', '.join(sorted(names))}."
