"""COCO's headline AP: the mean over classes, 10 IoU thresholds and 101 recall points."""

from collections.abc import Sequence

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.evaluation.average_precision import class_curves
from rcnn.evaluation.tables import Tables, first_of_each, overlapping_pairs, tabulate

# Floating-point grids on purpose: published COCO figures include their rounding.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_POINTS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100  # for each image and class


def coco_ap(samples: Sequence[Sample], detections: Sequence[Detections]) -> float:
    """AP over IoU 0.5 to 0.95, as pycocotools computes it.

    A difficult object excuses one detection, and a crowd region any number that lie inside it.
    """
    tables = tabulate(samples, detections)
    found, objects = tables.found, tables.objects
    crowd = np.concatenate([np.zeros(len(s.boxes), bool) if s.crowd is None else s.crowd for s in samples])
    rank = _rank_in_image_and_class(tables)
    row, candidate, overlap = overlapping_pairs(
        found.boxes, tables.cells(found), objects.boxes, tables.cells(objects), IOU_THRESHOLDS[0], crowd
    )
    # Detections of equal rank never compete for an object, so each rank chooses at once, in all images.
    # Unlike in VOC, a detection whose favourite is taken falls back on the next one.
    preference = np.lexsort((-candidate, -overlap, objects.difficult[candidate], rank[row]))
    turns = np.split(preference, np.searchsorted(rank[row[preference]], np.arange(1, MAX_DETECTIONS + 1)))
    turns = [pairs for pairs in turns[:MAX_DETECTIONS] if len(pairs)]

    precisions = []
    for threshold in IOU_THRESHOLDS:
        free = np.ones(len(crowd), bool)
        true, false = np.zeros(len(rank), bool), rank < MAX_DETECTIONS
        for pairs in turns:
            allowed = pairs[(overlap[pairs] >= threshold) & free[candidate[pairs]]]
            chosen = allowed[first_of_each(row[allowed])]
            free[candidate[chosen]] = crowd[candidate[chosen]]
            true[row[chosen]] = ~objects.difficult[candidate[chosen]]
            false[row[chosen]] = False
        for curve in class_curves(tables, true, false, ~objects.difficult).values():
            precisions.append(np.append(curve.envelope, 0)[np.searchsorted(curve.recall, RECALL_POINTS)])
    return float(np.mean(precisions))


def _rank_in_image_and_class(tables: Tables) -> np.ndarray:
    cells = tables.cells(tables.found)
    order = np.argsort(cells, kind="stable")
    rank = np.empty(len(cells), np.int32)
    rank[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return rank
