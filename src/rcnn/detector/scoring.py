"""From an image's regions to its detections: score, regress, clip, suppress (R-CNN, section 2.2)."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rcnn.boxes import Detections, areas, clip, decode, pairwise_iou, survivors
from rcnn.detector.model import Model
from rcnn.features.layers import LayerReader, Regions
from rcnn.features.runtime import Runtime

LOWEST_SCORE = 0.002
# Rescoring takes the best regressed boxes that are not near-copies of one another.
RESCORED_BOXES, RESCORED_IOU, RESCORED_SCORE = 300, 0.8, 0.01


@dataclass(frozen=True)
class Candidates:
    scores: np.ndarray  # (N, C)
    boxes: np.ndarray  # (N, C, 4)


class Scorer:
    """Use it inside `with scorer.repeatable():`, from as many threads as there are cores."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.params = model, model.settings.detect
        features = model.settings.features
        self.read = LayerReader(model.network, features, runtime, features.layer if model.svm else "softmax")
        self.repeatable = self.read.repeatable

    def candidates(self, regions: Regions) -> Candidates:
        """Every region's score for each class, and its box after that class's regression."""
        svm, regression = self.model.svm, self.model.regression
        scores, offsets = self.read.layers(regions, self.read.layer, "pool5" if regression else "offsets")
        if svm:
            scores = calibrate(scores @ svm["weights"].T + svm["bias"], svm["typical_positive"])
        if regression:
            weights, bias = regression["weights"], regression["bias"]
            offsets = (offsets @ weights.reshape(bias.size, -1).T).reshape(-1, *bias.shape) + bias
        else:
            offsets = offsets[:, None]
        boxes = clip(decode(regions.boxes[:, None], offsets), regions.width, regions.height)
        return Candidates(scores, np.broadcast_to(boxes, (*scores.shape, 4)))

    def detect(self, regions: Regions, candidates: Candidates) -> Detections:
        if self.params.rescore:
            again = self.candidates(replace(regions, boxes=_most_promising(candidates)))
            candidates = Candidates(
                np.concatenate([candidates.scores, again.scores]),
                np.concatenate([candidates.boxes, again.boxes]),
            )
        return self._suppress(candidates, self.params.vote_iou)

    def detect_without_regression(self, regions: Regions, candidates: Candidates) -> Detections:
        """The proposals as they are: not regressed, rescored or averaged."""
        proposals = np.broadcast_to(regions.boxes[:, None], candidates.boxes.shape)
        return self._suppress(Candidates(candidates.scores, proposals), None)

    def _suppress(self, candidates: Candidates, vote_iou: float | None) -> Detections:
        """The best boxes that survive suppression within their class."""
        scores, boxes = candidates.scores, candidates.boxes
        usable = (scores >= LOWEST_SCORE) & (areas(boxes) > 0)

        def ranked(column: int) -> Iterator[tuple[float, int, int]]:
            rows = np.flatnonzero(usable[:, column])
            for kept in survivors(boxes[rows, column], scores[rows, column], self.params.nms_iou):
                yield -scores[rows[kept], column], rows[kept], column

        best = list(islice(heapq.merge(*map(ranked, range(scores.shape[1]))), self.params.max_detections))
        rows, columns = np.array([place for _, *place in best], np.intp).reshape(-1, 2).T
        found = boxes[rows, columns]
        if vote_iou:
            for column in np.unique(columns):
                voters, own = usable[:, column], columns == column
                found[own] = vote(found[own], boxes[voters, column], scores[voters, column], vote_iou)
        return Detections(found, scores[rows, columns], np.array(self.model.classes)[columns])


def calibrate(margins: np.ndarray, typical_positive: np.ndarray) -> np.ndarray:
    """SVM scores on a 0..1 scale, in the same order: 0.1 at the negatives' margin, 0.9 at a typical positive."""
    distance = (margins + 1) / np.maximum(typical_positive + 1, 0.05)
    return (1 / (1 + 9.0 ** np.minimum(1 - 2 * distance, 30))).astype(np.float32)


def vote(kept: np.ndarray, boxes: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """Each kept box becomes the mean of the boxes that overlap it, itself among them, weighted by squared score."""
    weights = (pairwise_iou(kept, boxes) >= iou) * scores.astype(float) ** 2
    return weights @ boxes / weights.sum(axis=1, keepdims=True)


def _most_promising(candidates: Candidates) -> np.ndarray:
    """Each region counts with the box of its best class."""
    best = np.arange(len(candidates.scores)), candidates.scores.argmax(axis=1)
    scores, boxes = candidates.scores[best], candidates.boxes[best]
    usable = (scores >= RESCORED_SCORE) & (areas(boxes) > 0)
    scores, boxes = scores[usable], boxes[usable]
    return boxes[list(islice(survivors(boxes, scores, RESCORED_IOU), RESCORED_BOXES))]
