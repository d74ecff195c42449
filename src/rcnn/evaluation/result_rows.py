"""The rows of a results file, matched to a dataset's images and classes."""

import os
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from rcnn.data.dataset import Dataset, Sample
from rcnn.data.layout import Finder, as_posix
from rcnn.data.samples import class_name
from rcnn.errors import RcnnError
from rcnn.evaluation.detection_files import number_in

ELSEWHERE = -1  # the index of an image that the dataset has in another split
_PROBLEMS_SHOWN = 20


class ResultRows:
    """Gathers detections, and turns the names in them into indices. One that it cannot place is a ValueError."""

    def __init__(self, dataset: Dataset, samples: Sequence[Sample]) -> None:
        self.dataset, self.samples = dataset, samples
        # The dataset's classes in its own order. Any that it lacks are added as they turn up.
        self.classes = list(dict.fromkeys([*dataset.category_ids, *dataset.classes]))
        self.known = len(self.classes)
        self.category_ids = dataset.category_ids or {
            name: key for key, name in enumerate(sorted(dataset.classes), start=1)
        }
        self.by_id: dict[str, int] = {}  # the label that each unnamed category_id was given
        self.named_images: set[int] = set()
        self.elsewhere = 0
        self.problems: dict[str, list[str]] = defaultdict(list)
        self._indices, self._values = array("i"), array("f")

        self._index = {sample.id: ELSEWHERE for sample in dataset.samples}
        self._index |= {sample.id: i for i, sample in enumerate(samples)}
        self._by_path = {
            Path(os.path.relpath(sample.path, dataset.root)).as_posix()
            if sample.path
            else sample.id: sample.id
            for sample in (*dataset.samples, *samples)
        }
        self._finder = Finder(self._by_path)
        self._by_number, self._by_coco_id = defaultdict(list), defaultdict(list)
        for name in self._index:
            self._by_number[number_in(name)].append(name)
        for sample in dataset.samples:
            if sample.image_id is not None:
                self._by_coco_id[str(sample.image_id)].append(sample.id)
        self.image, self.label = cache(self._image), cache(self._label)
        self.coco_image, self.coco_label = cache(self._coco_image), cache(self._coco_label)

    def images_called(self, written: str) -> list[str]:
        if written in self._index:
            return [written]
        names = [self._by_path[path] for path in self._finder.closest(as_posix(written), "")]
        if not names and (value := number_in(written)) is not None:
            return self._by_number[value]
        return names

    def class_called(self, written: str) -> str | None:
        """Case counts only where it tells two classes apart."""
        name, known = class_name(written), self.classes[: self.known]
        alike = [other for other in known if other.casefold() == name.casefold()]
        return name if name in known else alike[0] if len(alike) == 1 else None

    def add(self, image: int, label: int, score: float, x1: float, y1: float, x2: float, y2: float) -> None:
        if x2 < x1 or y2 < y1:
            raise ValueError("the box is reversed: its width or height is negative")
        if image == ELSEWHERE:
            self.elsewhere += 1
        else:
            self._indices.extend((image, label))
            self._values.extend((score, x1, y1, x2, y2))

    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The image, label, score and box of each row: image by image, best first."""
        image, label = np.array(self._indices).reshape(-1, 2).T
        values = np.array(self._values).reshape(-1, 5)
        order = np.lexsort((-values[:, 0], image))
        return image[order], label[order], values[order, 0], values[order, 1:]

    def raise_problems(self, path: Path) -> None:
        lines = [
            f"{places[0]}{f' and {len(places) - 1:,} more' if places[1:] else ''}: {problem}"
            for problem, places in self.problems.items()
        ]
        if len(lines) > _PROBLEMS_SHOWN:
            lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN:,} more problems"]
        if lines:
            raise RcnnError("\n  ".join([f"Cannot use the detections in {path}:", *lines]))

    def _image(self, written: str) -> int:
        return self._one_of(self.images_called(written), written)

    def _coco_image(self, written: str) -> int:
        if not self._by_coco_id:
            return self.image(written)
        return self._one_of(self._by_coco_id.get(written, []), written)

    def _one_of(self, names: list[str], written: str) -> int:
        """The split's own image comes first: exports often number every split from 0."""
        if not names:
            raise ValueError(f"the dataset has no image {written[:80]!r}")
        here = [name for name in names if self._index[name] != ELSEWHERE]
        if len(here) > 1:
            raise ValueError(f"the image {written!r} could be {here[0]} or {here[1]}")
        if not here:
            return ELSEWHERE
        self.named_images.add(self._index[here[0]])
        return self._index[here[0]]

    def _label(self, written: str) -> int:
        name = self.class_called(written) or class_name(written)
        if not name:
            raise ValueError("the class has no name")
        if name not in self.classes:
            self.classes.append(name)
        return self.classes.index(name)

    def _coco_label(self, written: str) -> int:
        names = [name for name, key in self.category_ids.items() if str(key) == written]
        if len(names) > 1:
            raise ValueError(f"category_id {written} could be {names[0]} or {names[1]}; add a category_name")
        self.by_id[written] = self.label(names[0] if names else f"category_id {written[:80]}")
        return self.by_id[written]
