"""COCO's headline AP: the mean over classes, 10 IoU thresholds and 101 recall points."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.evaluation.average_precision import class_curves, count_ahead, sum_within_classes
from rcnn.evaluation.box_tables import BoxTables, Found, first_of_each, merged, rank_in_group, tabulate
from rcnn.evaluation.overlaps import Pairs, overlapping_pairs

# Floating-point grids on purpose: published COCO figures include their rounding.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_POINTS = np.linspace(0, 1, 101)
# pycocotools counts this many for each image and class, which suits COCO's photos but would cut a crowd short.
MAX_DETECTIONS = 100
# Objects of a class in an image: true and false detections share the room.
CROWDED_ABOVE = MAX_DETECTIONS // 2


def coco_ap(samples: Sequence[Sample], detections: Sequence[Detections]) -> float:
    """AP over IoU 0.5 to 0.95, as pycocotools computes it, but without its cap if an image is crowded.

    A difficult object excuses one detection, and a crowd region any number that lie inside it.
    """
    tables = tabulate(samples, detections)
    objects = tables.objects
    close, far = _split_by_overlap(
        tables, np.inf if _most_of_a_class(samples) > CROWDED_ABOVE else MAX_DETECTIONS
    )
    far_ahead = count_ahead(tables, close, tables.batches(only=far))
    rank = rank_in_group(tables.cells(close))
    row, candidate, overlap = _pairs(tables, close)
    # Detections of equal rank never compete for an object, so each rank chooses at once, in all images.
    # Unlike in VOC, a detection whose favourite is taken falls back on the next one.
    preference = np.lexsort((-candidate, -overlap, objects.difficult[candidate], rank[row]))
    turns = np.split(preference, np.flatnonzero(np.diff(rank[row[preference]])) + 1)

    precisions = []
    for threshold in IOU_THRESHOLDS:
        free = np.ones(len(objects), bool)
        true, false = np.zeros(len(close), bool), np.ones(len(close), bool)
        for pairs in turns:
            allowed = pairs[(overlap[pairs] >= threshold) & free[candidate[pairs]]]
            chosen = allowed[first_of_each(row[allowed])]
            free[candidate[chosen]] = objects.crowd[candidate[chosen]]
            true[row[chosen]] = ~objects.difficult[candidate[chosen]]
            false[row[chosen]] = False
        false_ahead = far_ahead + sum_within_classes(tables, close, false)
        curves = class_curves(tables, close[true], false_ahead[true], ~objects.difficult)
        precisions += [curve.precision_at(RECALL_POINTS) for curve in curves.values()]
    return float(np.mean(precisions))


def coco_notes(samples: Sequence[Sample]) -> list[str]:
    if (most := _most_of_a_class(samples)) <= CROWDED_ABOVE:
        return []
    return [
        f"An image has {most:,} objects of one class, so COCO AP counts every detection. "
        f"By default pycocotools stops at {MAX_DETECTIONS}."
    ]


def _most_of_a_class(samples: Sequence[Sample]) -> int:
    return max(max(Counter(sample.labels.tolist()).values(), default=0) for sample in samples)


def _split_by_overlap(tables: BoxTables, cap: float) -> tuple[Found, np.ndarray]:
    """Of the detections within the cap: those close to an object, and a mask of the rest, which are always false."""
    close, far = [], np.zeros(tables.detection_count, bool)
    for found in tables.batches():
        counted = found[rank_in_group(tables.cells(found)) < cap]
        close.append(counted[np.unique(_pairs(tables, counted)[0])])
        far[counted.serial] = True
        far[close[-1].serial] = False
    return merged(close), far


def _pairs(tables: BoxTables, found: Found) -> Pairs:
    """Each detection with the objects of its image and class that it overlaps at the lowest threshold."""
    near = tables.objects_near(found)
    objects = tables.objects[near]
    row, candidate, overlap = overlapping_pairs(
        found.boxes,
        tables.cells(found),
        objects.boxes,
        tables.cells(objects),
        IOU_THRESHOLDS[0],
        objects.crowd,
    )
    return row, near[candidate], overlap
