"""From an image's regions to its detections: score, regress, clip, suppress (R-CNN, section 2.2)."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rcnn.boxes import Detections, areas, clip, decode, survivors
from rcnn.detector.model import Model
from rcnn.features.layers import LayerReader, Regions
from rcnn.features.runtime import Runtime

LOWEST_SCORE = 0.001


@dataclass(frozen=True)
class Candidates:
    scores: np.ndarray  # (N, C)
    boxes: np.ndarray  # (N, C, 4)


class Scorer:
    """Use it inside `with scorer.repeatable():`, from as many threads as there are cores."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.params = model, model.settings.detect
        features = model.settings.features
        self.read = LayerReader(model.network, features, runtime, features.layer if model.svm else "fc7")
        self.repeatable = self.read.repeatable

    def candidates(self, regions: Regions) -> Candidates:
        """Every region's score for each class, and its box after that class's regression."""
        rows = self.read(regions)
        if self.model.svm:
            scores = calibrate(
                rows @ self.model.svm["weights"].T + self.model.svm["bias"],
                self.model.svm["typical_positive"],
            )
        else:
            assert self.read.upper is not None
            scores = self.read.upper.predict(rows)
        pool5 = rows if self.read.layer == "pool5" else regions.stored.unpack()
        weights, bias = self.model.regression["weights"], self.model.regression["bias"]
        offsets = (pool5 @ weights.reshape(bias.size, -1).T).reshape(len(pool5), *bias.shape) + bias
        boxes = decode(regions.boxes[:, None].astype(np.float32), offsets)
        return Candidates(scores, clip(boxes, regions.width, regions.height))

    def detect(self, candidates: Candidates) -> Detections:
        """The best boxes that survive suppression within their class."""
        scores, boxes = candidates.scores, candidates.boxes
        usable = (scores >= LOWEST_SCORE) & (areas(boxes) > 0)

        def ranked(column: int) -> Iterator[tuple[float, int, int]]:
            rows = np.flatnonzero(usable[:, column])
            for kept in survivors(boxes[rows, column], scores[rows, column], self.params.nms_iou):
                yield -scores[rows[kept], column], rows[kept], column

        best = list(islice(heapq.merge(*map(ranked, range(scores.shape[1]))), self.params.max_detections))
        rows, columns = np.array([place for _, *place in best], np.intp).reshape(-1, 2).T
        return Detections(boxes[rows, columns], scores[rows, columns], np.array(self.model.classes)[columns])

    def detect_without_regression(self, regions: Regions, candidates: Candidates) -> Detections:
        proposals = np.broadcast_to(regions.boxes[:, None].astype(np.float32), candidates.boxes.shape)
        return self.detect(Candidates(candidates.scores, proposals))


def calibrate(margins: np.ndarray, typical_positive: np.ndarray) -> np.ndarray:
    """SVM scores on a 0..1 scale, in the same order: 0.1 at the negatives' margin, 0.9 at a typical positive."""
    distance = (margins + 1) / np.maximum(typical_positive + 1, 0.05)
    return (1 / (1 + 9.0 ** np.minimum(1 - 2 * distance, 30))).astype(np.float32)
