"""From an image's regions to its detections: score, regress, clip, suppress (R-CNN, section 2.2)."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from rcnn.boxes import Detections, areas, clip, decode, pairwise_iou, survivors
from rcnn.detector.model import Model
from rcnn.methods import method_of
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime
from rcnn.progress import say

LOWEST_SCORE = 0.002
# A detection below this score is faint. The SVMs' is higher, as plain background scores up to 0.1 there.
FAINT_BELOW = {"softmax": 0.05, "svm": 0.25}
USUAL_ROOM = 300  # boxes an image; see `room_for`
# Rescoring takes the best regressed boxes that are not near-copies of one another.
RESCORED_IOU, RESCORED_SCORE = 0.8, 0.01


@dataclass(frozen=True)
class Candidates:
    scores: np.ndarray  # (N, C)
    boxes: np.ndarray  # (N, C, 4)


class Scorer:
    """Use it inside `with scorer.repeatable():`, from as many threads as there are cores."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.params = model, model.settings.detect
        features = model.settings.features
        self.read = method_of(features).open_reader(
            model.network, features, runtime, features.layer if model.svm else "softmax"
        )
        self.repeatable = self.read.repeatable
        self.faint_below = FAINT_BELOW["svm" if model.svm else "softmax"]
        self._say_once = cache(say)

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
            again = self.candidates(replace(regions, boxes=self._most_promising(candidates)))
            candidates = Candidates(
                np.concatenate([candidates.scores, again.scores]),
                np.concatenate([candidates.boxes, again.boxes]),
            )
        found = self._suppress(candidates, self.params.vote_iou)
        self._report_caps(regions, found)
        return found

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

        best: list[tuple[float, int, int]] = []
        clear = 0
        for detection in heapq.merge(*map(ranked, range(scores.shape[1]))):
            best.append(detection)
            if -detection[0] >= self.faint_below:
                clear += 1
            if len(best) == (self.params.max_detections or room_for(clear)):
                break
        rows, columns = np.array([place for _, *place in best], np.intp).reshape(-1, 2).T
        found = boxes[rows, columns]
        if vote_iou:
            for column in np.unique(columns):
                voters, own = usable[:, column], columns == column
                found[own] = vote(found[own], boxes[voters, column], scores[voters, column], vote_iou)
        return Detections(found, scores[rows, columns], np.array(self.model.classes)[columns])

    def _most_promising(self, candidates: Candidates) -> np.ndarray:
        """Each region counts with the box of its best class."""
        best = np.arange(len(candidates.scores)), candidates.scores.argmax(axis=1)
        scores, boxes = candidates.scores[best], candidates.boxes[best]
        usable = (scores >= RESCORED_SCORE) & (areas(boxes) > 0)
        scores, boxes = scores[usable], boxes[usable]
        clear = scores >= self.faint_below
        objects = sum(1 for _ in survivors(boxes[clear], scores[clear], self.params.nms_iou))
        return boxes[list(islice(survivors(boxes, scores, RESCORED_IOU), room_for(objects)))]

    def _report_caps(self, regions: Regions, found: Detections) -> None:
        clear, proposals = np.count_nonzero(found.scores >= self.faint_below), len(regions.boxes)
        if clear == self.params.max_detections:
            self._say_once(
                f"An image has reached detect.max_detections ({clear}), so objects may be left out. "
                "Train with a higher value, or with none."
            )
        # An object takes several proposals, so they run short long before each has become a detection.
        if proposals == self.model.settings.proposals.max_boxes and clear > max(proposals, USUAL_ROOM) / 4:
            self._say_once(
                f"An image is crowded for proposals.max_boxes ({proposals}), so objects may be missed. "
                "Train with a higher value."
            )


def room_for(clear: int) -> int:
    """How many boxes an image keeps: all the clear ones, and a bounded tail of faint ones, which AP needs."""
    return max(USUAL_ROOM, 2 * clear)


def calibrate(margins: np.ndarray, typical_positive: np.ndarray) -> np.ndarray:
    """SVM scores on a 0..1 scale, in the same order: 0.1 at the negatives' margin, 0.9 at a typical positive."""
    distance = (margins + 1) / np.maximum(typical_positive + 1, 0.05)
    return (1 / (1 + 9.0 ** np.minimum(1 - 2 * distance, 30))).astype(np.float32)


def vote(kept: np.ndarray, boxes: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """Each kept box becomes the mean of the boxes that overlap it, itself among them, weighted by squared score."""
    means = []
    for start in range(0, len(kept), USUAL_ROOM):  # so that a crowd takes no more memory
        weights = (pairwise_iou(kept[start : start + USUAL_ROOM], boxes) >= iou) * scores.astype(float) ** 2
        means.append(weights @ boxes / weights.sum(axis=1, keepdims=True))
    return np.concatenate(means)
