"""A split's objects as one table of columns, and its detections as a stream of such tables.

They only hold boxes, so that any number of images can be read a few at a time. The metrics make all decisions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain, pairwise
from typing import Self

import numpy as np

from rcnn.boxes import Detections, areas
from rcnn.data.dataset import Sample
from rcnn.errors import RcnnError

IMAGES_AT_ONCE = 32
PAIRS_AT_ONCE = 1 << 14  # of a detection and an object: bounds memory, and fits the processor's cache


@dataclass(frozen=True)
class Rows:
    image: np.ndarray  # (N,) index into the samples
    label: np.ndarray  # (N,) index into `BoxTables.names`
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


@dataclass(frozen=True)
class BoxTables:
    names: tuple[str, ...]
    image_ids: tuple[str, ...]
    image_areas: np.ndarray  # (images,)
    objects: Objects
    detections: Sequence[Detections]
    starts: np.ndarray  # (images + 1,) the serial of each image's first detection
    detected: frozenset[str]  # the names that some detection has

    @property
    def detection_count(self) -> int:
        return int(self.starts[-1])

    def found(self, start: int, stop: int) -> Found:
        """The detections in this run of images."""
        detections = self.detections[start:stop]
        image, label, boxes = _columns(detections, self.names)
        scores = np.concatenate([found.scores for found in detections])
        found = Found(start + image, label, boxes, scores, self.starts[start] + np.arange(len(scores)))
        return found[np.lexsort((-scores, label))]

    def batches(self, only: np.ndarray | None = None) -> Iterator[Found]:
        """All detections, or those in the mask `only`, which is indexed by serial."""
        for start in range(0, len(self.image_ids), IMAGES_AT_ONCE):
            found = self.found(start, start + IMAGES_AT_ONCE)
            yield found if only is None else found[only[found.serial]]

    def cells(self, rows: Rows) -> np.ndarray:
        """One number for each combination of image and class."""
        return rows.image.astype(np.int64) * len(self.names) + rows.label

    def objects_near(self, found: Found) -> np.ndarray:
        """The rows of the objects in the run of images that `found` covers."""
        images = found.image.min(initial=len(self.image_ids)), found.image.max(initial=0) + 1
        return np.arange(*np.searchsorted(self.objects.image, images))

    def candidates(self, found: Found) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """In blocks: (N,) rows of `found`, and (N, K) rows of all the objects of each one's image and class."""
        near = self.objects_near(found)
        near = near[np.argsort(self.cells(self.objects[near]), kind="stable")]
        cells, own = self.cells(self.objects[near]), self.cells(found)
        first = cells.searchsorted(own)
        counts = cells.searchsorted(own, side="right") - first
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            for block in np.array_split(rows, 1 + len(rows) * count // PAIRS_AT_ONCE):
                yield block, near[first[block, None] + np.arange(count)]

    def class_rows(self, found: Found) -> list[slice]:
        """For each name, its rows of `found`."""
        starts = np.searchsorted(found.label, np.arange(len(self.names) + 1))
        return [slice(start, stop) for start, stop in pairwise(starts.tolist())]

    def object_counts(self, wanted: np.ndarray) -> np.ndarray:
        """For each name, how many of its objects the mask `wanted` holds."""
        return np.bincount(self.objects.label[wanted], minlength=len(self.names))

    def shares(self, rows: Rows) -> np.ndarray:
        """How much of its image each box covers."""
        return areas(rows.boxes) / self.image_areas[rows.image]


def tabulate(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str] = ()
) -> BoxTables:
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
    return BoxTables(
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
    return merged_with_order(batches)[0]


def merged_with_order(batches: Sequence[Found]) -> tuple[Found, np.ndarray]:
    """As one table, and where each of its rows was when the batches are laid end to end."""
    columns = ([getattr(found, column.name) for found in batches] for column in fields(Found))
    found = Found(*map(np.concatenate, columns))
    order = np.lexsort((found.serial, -found.scores, found.label))
    return found[order], order


def first_of_each(values: np.ndarray) -> np.ndarray:
    """The index at which each distinct value first occurs."""
    return np.unique(values, return_index=True)[1]


def rank_in_group(groups: np.ndarray) -> np.ndarray:
    """For each value, how many equal ones come before it."""
    order = np.argsort(groups, kind="stable")
    rank = np.empty(len(groups), np.int32)
    rank[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return rank
