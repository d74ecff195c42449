"""Stage: detections in the test images, with and without box regression."""

from rcnn.boxes import Detections
from rcnn.detector.model import Model
from rcnn.detector.scoring import Scorer
from rcnn.parallel import ordered_map
from rcnn.pipeline.context import Context
from rcnn.pipeline.stages.detections import WITH_BBOX, WITHOUT_BBOX, save_detections
from rcnn.pipeline.stages.listings import ImageFile, read_images
from rcnn.pipeline.stages.stored import read_regions
from rcnn.progress import progress


def run(context: Context) -> None:
    model = Model.load(context.need("model"))
    scorer, images = Scorer(model, context.runtime), read_images(context, "test")

    def detect(image: ImageFile) -> tuple[Detections, Detections]:
        regions = read_regions(context, image, None, shared=model.settings.features.regions == "shared")
        candidates = scorer.candidates(regions)
        return scorer.detect(regions, candidates), scorer.detect_without_regression(regions, candidates)

    with scorer.repeatable():
        found = list(progress(ordered_map(detect, images, context.workers), "Detecting", len(images)))
    for name, detections in zip((WITH_BBOX, WITHOUT_BBOX), zip(*found, strict=True), strict=True):
        save_detections(context.output / name, detections, model.classes, model.network.origin)
