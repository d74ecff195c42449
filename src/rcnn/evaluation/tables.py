"""A split's objects as one flat table, and its detections as a stream of tables.

Nearly all detections are strays: they overlap no object of their class enough to claim it. A metric keeps the
others, and reads the detections again to count the strays between them, so memory grows only with the objects.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain, pairwise
from typing import Self

import numpy as np

from rcnn.boxes import Detections, areas
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError
from rcnn.evaluation.overlaps import Pairs, overlapping_pairs

IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class Rows:
    image: np.ndarray  # (N,) index into the samples
    label: np.ndarray  # (N,) index into `Tables.names`
    boxes: np.ndarray  # (N, 4)

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: np.ndarray) -> Self:
        """By a mask or by indices."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(getattr(self, column.name).take(rows, axis=0) for column in fields(self)))


@dataclass(frozen=True)
class Objects(Rows):
    """In the order of the samples."""

    difficult: np.ndarray  # (N,) bool
    crowd: np.ndarray  # (N,) bool


@dataclass(frozen=True)
class Found(Rows):
    """Class by class, best first. Equal scores keep the order in which they were given."""

    scores: np.ndarray  # (N,)
    serial: np.ndarray  # (N,) position among all detections, as they were given

    @property
    def keys(self) -> np.ndarray:
        """Ascending within a class: numpy orders complex numbers by real part, and then by imaginary part."""
        return 1j * self.serial - self.scores


@dataclass(frozen=True)
class Tables:
    names: tuple[str, ...]
    image_ids: tuple[str, ...]
    image_areas: np.ndarray  # (images,)
    objects: Objects
    detections: Sequence[Detections]
    starts: np.ndarray  # (images + 1,) the serial of each image's first detection
    detected: frozenset[str]  # the names that some detection has

    def found(self, start: int, stop: int) -> Found:
        """The detections in this run of images."""
        detections = self.detections[start:stop]
        image, label, boxes = _columns(detections, self.names)
        scores = np.concatenate([found.scores for found in detections])
        found = Found(start + image, label, boxes, scores, self.starts[start] + np.arange(len(scores)))
        return found[np.lexsort((-scores, label))]

    def batches(self) -> Iterator[Found]:
        for start in range(0, len(self.image_ids), IMAGES_AT_ONCE):
            yield self.found(start, start + IMAGES_AT_ONCE)

    def strays(self, batches: Iterable[Found], close: Found) -> Iterator[Found]:
        """The batches without the detections in `close`."""
        stray = np.ones(self.starts[-1], bool)
        stray[close.serial] = False
        return (found[stray[found.serial]] for found in batches)

    def class_rows(self, found: Found) -> list[slice]:
        """For each name, its rows of `found`."""
        starts = np.searchsorted(found.label, np.arange(len(self.names) + 1))
        return [slice(start, stop) for start, stop in pairwise(starts.tolist())]

    def next_rows(self, ranked: Found, batches: Iterable[Found]) -> Iterator[tuple[Found, np.ndarray]]:
        """Of each batch, the detections that outrank one of their class in `ranked`, and its first such row."""
        keys, classes = ranked.keys, self.class_rows(ranked)
        stops = np.array([rows.stop for rows in classes])
        for found in batches:
            own = found.keys
            row = np.concatenate(
                [
                    rows.start + keys[rows].searchsorted(own[part])
                    for rows, part in zip(classes, self.class_rows(found), strict=True)
                ]
            )
            ahead = row < stops[found.label]
            yield found[ahead], row[ahead]

    def count_ahead(self, ranked: Found, batches: Iterable[Found]) -> np.ndarray:
        """For each row of `ranked`, how many detections of its class rank between it and the row before."""
        counts = np.zeros(len(ranked), int)
        for _, row in self.next_rows(ranked, batches):
            np.add.at(counts, row, 1)
        return counts

    def object_counts(self, wanted: np.ndarray) -> np.ndarray:
        """For each name, how many of its objects the mask `wanted` holds."""
        return np.bincount(self.objects.label[wanted], minlength=len(self.names))

    def shares(self, rows: Rows) -> np.ndarray:
        """How much of its image each box covers."""
        return areas(rows.boxes) / self.image_areas[rows.image]

    def cells(self, rows: Rows) -> np.ndarray:
        """One number for each combination of image and class."""
        return rows.image.astype(np.int64) * len(self.names) + rows.label

    def pairs(self, found: Found, min_iou: float, *, crowds: bool = False) -> Pairs:
        """Each detection with the objects of its image and class that it overlaps by `min_iou` or more."""
        images = found.image.min(initial=len(self.image_ids)), found.image.max(initial=0) + 1
        near = np.arange(*np.searchsorted(self.objects.image, images))
        objects = self.objects[near]
        row, candidate, overlap = overlapping_pairs(
            found.boxes,
            self.cells(found),
            objects.boxes,
            self.cells(objects),
            min_iou,
            objects.crowd if crowds else None,
        )
        return row, near[candidate], overlap

    def close(self, batches: Iterable[Found], min_iou: float, *, crowds: bool = False) -> Found:
        """The detections that are no strays."""
        return merged([found[np.unique(self.pairs(found, min_iou, crowds=crowds)[0])] for found in batches])


def tabulate(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str] = ()
) -> Tables:
    """`detections[i]` belongs to `samples[i]`. The names are `classes`, then any other label that occurs."""
    if len(samples) != len(detections):
        raise RcnnError(f"There are {len(samples)} images to evaluate but detections for {len(detections)}.")
    if all(sample.difficult.all() for sample in samples):
        raise RcnnError(
            "The test images have no objects (difficult ones aside), so there is nothing to score."
        )
    detected, counts = set(), [0]
    for sample, found in zip(samples, detections, strict=True):
        if not (np.isfinite(found.scores).all() and np.isfinite(found.boxes).all()):
            raise RcnnError(f"A detection in image {sample.id} has NaN or infinity in it.")
        detected.update(found.labels.tolist())
        counts.append(len(found))
    labelled = dict.fromkeys(name for sample in samples for name in sample.labels.tolist())
    names = tuple(dict.fromkeys([*map(str, classes), *labelled, *sorted(detected)]))
    return Tables(
        names=names,
        image_ids=tuple(sample.id for sample in samples),
        image_areas=np.array([sample.width * sample.height for sample in samples], np.float64),
        objects=Objects(
            *_columns(samples, names),
            difficult=np.concatenate([sample.difficult for sample in samples]).astype(bool),
            crowd=np.concatenate([sample.crowd for sample in samples]).astype(bool),
        ),
        detections=detections,
        starts=np.cumsum(counts),
        detected=frozenset(detected),
    )


def _columns(
    items: Sequence[Sample] | Sequence[Detections], names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of `Rows`. Every label is among `names`."""
    image = np.repeat(np.arange(len(items), dtype=np.int32), [len(item.labels) for item in items])
    numbers = {name: number for number, name in enumerate(names)}
    labels = chain.from_iterable(item.labels.tolist() for item in items)
    label = np.fromiter(map(numbers.get, labels), np.min_scalar_type(len(names)), len(image))
    return image, label, np.concatenate([item.boxes.reshape(-1, 4) for item in items])


def merged(batches: Sequence[Found]) -> Found:
    columns = ([getattr(found, column.name) for found in batches] for column in fields(Found))
    found = Found(*map(np.concatenate, columns))
    return found[np.lexsort((found.serial, -found.scores, found.label))]


def first_of_each(values: np.ndarray) -> np.ndarray:
    """The index at which each distinct value first occurs."""
    return np.unique(values, return_index=True)[1]


def rank_in_group(groups: np.ndarray) -> np.ndarray:
    """For each value, how many equal ones come before it."""
    order = np.argsort(groups, kind="stable")
    rank = np.empty(len(groups), np.int32)
    rank[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return rank
