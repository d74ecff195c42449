"""Stage: detections in the test images, with and without box regression."""

from itertools import batched

from rcnn.boxes import Detections
from rcnn.detector.model import Model
from rcnn.detector.scoring import Scorer
from rcnn.evaluation.stored_detections import IMAGES_A_PART, WITH_BBOX, WITHOUT_BBOX, save_part
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.handover import read_regions
from rcnn.pipeline.listings import ImageFile, read_images
from rcnn.progress import progress


def run(context: Context) -> None:
    model = Model.load(context.need("model"))
    scorer, images = Scorer(model, context.runtime), read_images(context, "test")

    def detect(image: ImageFile) -> tuple[Detections, Detections]:
        regions = read_regions(context, image, None)
        candidates = scorer.candidates(regions)
        return scorer.detect(regions, candidates), scorer.detect_without_regression(regions, candidates)

    description = {"classes": model.classes, "backbone": model.network.origin, "images": len(images)}
    with scorer.repeatable():
        found = progress(ordered_map(detect, images, context.workers), "Detecting", len(images))
        for part, pairs in enumerate(batched(found, IMAGES_A_PART, strict=False)):
            regressed, unregressed = zip(*pairs, strict=True)
            save_part(context.output / WITH_BBOX, part, regressed, description)
            save_part(context.output / WITHOUT_BBOX, part, unregressed, description)
