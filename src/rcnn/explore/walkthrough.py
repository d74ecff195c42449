"""R-CNN's steps on one test image, with the run's own settings and stored features."""

import numpy as np
from PIL import Image
from skimage.data import astronaut

from rcnn.boxes import Detections, best_match, centres, clip, from_centres, pairwise_iou, sizes
from rcnn.data.images import load_image
from rcnn.explore import search_steps
from rcnn.explore.example import SHOWN_SCORE, Example, class_overlaps, clearest
from rcnn.explore.panels import Picture, Shown, panels
from rcnn.explore.run import Run
from rcnn.explore.search_steps import outlined
from rcnn.networks.backbone import Backbone
from rcnn.params.schema import FeatureParams
from rcnn.proposals.search import hierarchy, selective_search
from rcnn.report.drawing import draw_detections
from rcnn.report.style import SKY, YELLOW
from rcnn.warped.warping import plan_crops, warp

CLOSE_UPS, CLOSE_UP_SIDE = 4, 480


def warped(pixels: np.ndarray, boxes: np.ndarray, params: FeatureParams) -> np.ndarray:
    """(N, size, size, 3): the regions as the network sees them."""
    return warp([plan_crops(pixels, boxes, params)], params.size, Backbone.mean).numpy()


class Walkthrough:
    def __init__(self, run: Run, image: int | None = None) -> None:
        """By default, on the test image that `clearest` chooses."""
        results = run.results
        self.examples = list(
            map(Example.of, results.samples, results.detections_without_bbox, results.detections, strict=True)
        )
        index = self.index = clearest(self.examples) if image is None else image
        self.params, self.sample = run.plan.params, results.samples[index]
        self.pixels, self.regions = load_image(str(self.sample.path)), run.regions(index)
        self.search = self.params.proposals.model_dump(exclude={"file"})
        if self.search["mode"] == "learned":  # it has no segments to show
            self.search["mode"] = "turbo"
        self.tree = hierarchy(self.pixels, **self.search)
        self.candidates, self.detections = run.scorer.candidates(self.regions), run.results.detections[index]
        self.classes = np.array(run.results.classes)

    def choice(self) -> str:
        """How this image compares with the other test images."""
        own, right = self.examples[self.index], [each for each in self.examples if not each.mistakes]
        usual = np.mean([each.gain for each in self.examples if each.objects])
        return (
            f"Test image {self.index}: {own.objects} objects, {own.mistakes} mistakes. "
            f"{len(right)} of {len(self.examples)} test images have no mistake.\n"
            f"Box regression changes mean IoU by {own.gain:+.2f} here, and by {usual:+.2f} in an average image."
        )

    def segments(self) -> Shown:
        picture = draw_detections(self.pixels, self.detections[:0], self.sample)
        return panels(
            [("The image and its objects", picture), search_steps.segments(self.pixels, self.tree)], 2
        )

    def merging(self) -> Shown:
        return panels(search_steps.merging(self.pixels, self.tree, 6), 3)

    def proposals(self) -> Shown:
        boxes = self.regions.boxes
        overlap, nearest = best_match(self.sample.boxes, boxes)
        shown = [(f"The first {len(boxes[:count])}", boxes[:count]) for count in (10, 100)]
        shown.append((f"Closest to each object: mean IoU {overlap.mean():.2f}", boxes[nearest]))
        return panels([(caption, outlined(self.pixels, some)) for caption, some in shown], 3)

    def photograph(self) -> Shown:
        """The same search on scikit-image's `astronaut`: NASA's portrait of Eileen Collins, in the public domain."""
        pixels = astronaut()
        tree = hierarchy(pixels, **self.search)
        stages = search_steps.merging(pixels, tree, 5)[1:4]
        first = "The first 30 proposals", outlined(pixels, selective_search(pixels, **self.search)[:30])
        return panels([("The photograph", pixels), search_steps.segments(pixels, tree), *stages, first], 3)

    def crops(self) -> Shown:
        crops = warped(self.pixels, self.regions.boxes[:16], self.params.features)
        return panels([(f"proposal {rank}", crop) for rank, crop in enumerate(crops, start=1)], 8)

    def scores(self) -> Shown:
        """Proposals from the best score down to the worst, each with its best class."""
        scores = self.candidates.scores
        order = np.argsort(-scores.max(axis=1))
        ranks = np.arange(16) + np.geomspace(1, max(len(order) - 15, 1), 16).astype(int) - 1
        rows = order[ranks[ranks < len(order)]]
        crops = warped(self.pixels, self.regions.boxes[rows], self.params.features)
        captions = (f"{self.classes[scores[row].argmax()]}\n{scores[row].max():.2f}" for row in rows)
        return panels(list(zip(captions, crops, strict=True)), 8)

    def regression(self) -> Shown:
        """The best-scoring proposal on each of the first objects, and where regression moves it."""
        before, after = self._confident(regressed=False), self._confident(regressed=True)
        overlaps = class_overlaps(self.sample, after)
        pictures: list[Picture] = []
        for index, own in enumerate(overlaps):
            rows = np.flatnonzero((own > self.params.detect.nms_iou) & (own == overlaps.max(axis=0)))
            if len(rows) and len(pictures) < CLOSE_UPS:
                row = rows[after.scores[rows].argmax()]
                pictures.append(self._moved(index, before.boxes[row], after.boxes[row]))
        return panels(pictures or [("No object was found", self.pixels)], max(len(pictures), 2))

    def suppression(self) -> Shown:
        before, after = (
            self._confident(regressed=True),
            self.detections[self.detections.scores >= SHOWN_SCORE],
        )
        return panels(
            [
                (f"{len(before)} boxes before", outlined(self.pixels, before.boxes)),
                (
                    f"{len(after)} after, with the true objects dashed",
                    draw_detections(self.pixels, after, self.sample),
                ),
            ],
            2,
        )

    def _confident(self, *, regressed: bool) -> Detections:
        scores = self.candidates.scores
        rows, columns = np.nonzero(scores >= min(SHOWN_SCORE, scores.max()))
        boxes = self.candidates.boxes[rows, columns] if regressed else self.regions.boxes[rows]
        return Detections(boxes, scores[rows, columns], self.classes[columns])

    def _moved(self, index: int, proposed: np.ndarray, regressed: np.ndarray) -> Picture:
        """A close-up of an object's box and the two others."""
        boxes = np.stack([self.sample.boxes[index], proposed, regressed])
        around = np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
        square = from_centres(centres(around), np.full(2, 1.2 * sizes(around).max()))
        x1, y1, x2, y2 = clip(square, self.sample.width, self.sample.height).round().astype(int).tolist()
        zoom = CLOSE_UP_SIDE / max(x2 - x1, y2 - y1)
        size = round(zoom * (x2 - x1)), round(zoom * (y2 - y1))
        picture = Image.fromarray(self.pixels[y1:y2, x1:x2]).resize(size)
        for box, colour in zip(boxes, ("white", YELLOW, SKY), strict=True):
            picture = outlined(picture, zoom * (box[None] - (x1, y1, x1, y1)), colour, 3)
        before, after = pairwise_iou(boxes[:1], boxes[1:])[0]
        return f"{self.sample.labels[index]}: IoU {before:.2f} to {after:.2f}", picture
