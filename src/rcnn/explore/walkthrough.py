"""R-CNN's steps on one test image, with the run's own settings and stored features."""

import numpy as np
from PIL import Image, ImageDraw
from skimage.color import label2rgb
from skimage.segmentation import mark_boundaries

from rcnn.boxes import Detections, best_match
from rcnn.data.images import load_image
from rcnn.explore.panels import Shown, panels
from rcnn.explore.run import Run
from rcnn.features.backbones import Backbone
from rcnn.features.warping import plan_crops, warp
from rcnn.params.schema import FeatureParams
from rcnn.proposals.search import hierarchy
from rcnn.report.drawing import draw_detections
from rcnn.report.style import YELLOW

SHOWN_SCORE = 0.5


def warped(pixels: np.ndarray, boxes: np.ndarray, params: FeatureParams) -> np.ndarray:
    """(N, size, size, 3): the regions as the network sees them."""
    return warp([plan_crops(pixels, boxes, params)], params.size, Backbone.mean).numpy()


class Walkthrough:
    def __init__(self, run: Run, image: int | None = None) -> None:
        """By default, on the test image in which the most classes are found."""
        samples = run.results.samples
        found = [len(set(each.labels[each.scores >= SHOWN_SCORE])) for each in run.results.detections]
        index = int(np.argmax(found)) if image is None else image
        self.params, self.sample = run.plan.params, samples[index]
        self.pixels, self.regions = load_image(str(self.sample.path)), run.regions(index)
        self.tree = hierarchy(self.pixels, **self.params.proposals.model_dump())
        self.candidates, self.detections = run.scorer.candidates(self.regions), run.results.detections[index]
        self.classes = np.array(run.results.classes)

    def segments(self) -> Shown:
        labels = self.tree.labels
        outlined = mark_boundaries(self.pixels, labels, mode="inner")
        picture = draw_detections(self.pixels, self.detections[:0], self.sample)
        return panels([("The image and its objects", picture), (f"{labels.max() + 1} segments", outlined)], 2)

    def merging(self) -> Shown:
        counts = np.geomspace(self.tree.labels.max() + 1, 2, 8).round().astype(int)
        cuts = (label2rgb(self.tree.cut(count), self.pixels, kind="avg", bg_label=-1) for count in counts)
        return panels(
            [(f"{count} regions", cut.astype(np.uint8)) for count, cut in zip(counts, cuts, strict=True)], 4
        )

    def proposals(self) -> Shown:
        boxes = self.regions.boxes
        overlap, nearest = best_match(self.sample.boxes, boxes)
        shown = [(f"The first {len(boxes[:count])}", boxes[:count]) for count in (10, 100)]
        shown.append((f"Closest to each object: mean IoU {overlap.mean():.2f}", boxes[nearest]))
        return panels([(caption, self._outlined(some)) for caption, some in shown], 3)

    def crops(self) -> Shown:
        crops = warped(self.pixels, self.regions.boxes[:16], self.params.features)
        return panels([(f"proposal {rank}", crop) for rank, crop in enumerate(crops, start=1)], 8)

    def scores(self) -> Shown:
        """Proposals from the best score down to the worst, each with its best class."""
        scores = self.candidates.scores
        order = np.argsort(-scores.max(axis=1))
        rows = order[np.unique(np.geomspace(1, len(order), 20).astype(int))[-16:] - 1]
        crops = warped(self.pixels, self.regions.boxes[rows], self.params.features)
        captions = (f"{self.classes[scores[row].argmax()]}\n{scores[row].max():.2f}" for row in rows)
        return panels(list(zip(captions, crops, strict=True)), 8)

    def regression(self) -> Shown:
        before, after = self._confident(regressed=False), self._confident(regressed=True)
        overlaps = (best_match(found.boxes, self.sample.boxes)[0].mean() for found in (before, after))
        captions = (
            f"{name}: mean IoU {iou:.2f}"
            for name, iou in zip(("As proposed", "Regressed"), overlaps, strict=True)
        )
        return panels(
            [
                (caption, self._outlined(found.boxes))
                for caption, found in zip(captions, (before, after), strict=True)
            ],
            2,
        )

    def suppression(self) -> Shown:
        before, after = (
            self._confident(regressed=True),
            self.detections[self.detections.scores >= SHOWN_SCORE],
        )
        return panels(
            [
                (f"{len(before)} boxes before", self._outlined(before.boxes)),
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

    def _outlined(self, boxes: np.ndarray) -> Image.Image:
        image = Image.fromarray(self.pixels)
        for x1, y1, x2, y2 in boxes.tolist():
            ImageDraw.Draw(image).rectangle(
                (x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=YELLOW, width=1 + image.width // 600
            )
        return image
