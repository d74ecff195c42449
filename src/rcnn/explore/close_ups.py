"""Regions of the test images that say something about the model."""

from collections.abc import Sequence

import numpy as np

from rcnn.boxes import best_match
from rcnn.data.images import load_image
from rcnn.evaluation.error_types import worst_false_positives, worst_misses
from rcnn.explore.panels import Shown, panels
from rcnn.explore.run import Run
from rcnn.explore.walkthrough import warped
from rcnn.report import gallery

MOST_IMAGES = 500  # searched for the regions that excite a unit


def false_positives(run: Run, count: int = 6) -> Shown:
    errors = worst_false_positives(run.after, count)
    return _pictures([gallery.false_positive(run.results.samples[error.image], error) for error in errors])


def misses(run: Run, count: int = 6) -> Shown:
    return _pictures(
        [gallery.miss(run.results.samples[miss.image], miss) for miss in worst_misses(run.after, count)]
    )


def top_regions(run: Run, units: Sequence[int] | None = None, count: int = 8) -> Shown:
    """For each pool5 unit a row of the regions that excite it most, at most one from an image (R-CNN, figure 4).

    By default the units are those that best tell regions on an object of each of the first classes from the rest.
    """
    images = range(min(len(run.results.samples), MOST_IMAGES))
    chosen = list(units or _telling_units(run, images))
    peaks, boxes = np.full((len(images), len(chosen)), -np.inf), np.zeros((len(images), len(chosen), 4))
    for image in images:
        regions = run.regions(image)
        if len(regions.boxes):
            activations = run.scorer.read.layers(regions, "pool5")[0][:, chosen]
            peaks[image], boxes[image] = activations.max(axis=0), regions.boxes[activations.argmax(axis=0)]
    pictures = []
    for column, unit in enumerate(chosen):
        for image in np.argsort(-peaks[:, column])[:count]:
            pixels = load_image(str(run.results.samples[image].path))
            crop = warped(pixels, boxes[image, column][None], run.plan.params.features)[0]
            pictures.append((f"unit {unit}: {peaks[image, column]:.1f}", crop))
    return panels(pictures, min(count, len(images)))


def _telling_units(run: Run, images: range, most_classes: int = 5) -> list[int]:
    classes = run.results.classes[:most_classes]
    on_class: dict[str, list[np.ndarray]] = {name: [] for name in classes}
    overall = []
    for image in images:
        regions, sample = run.regions(image), run.results.samples[image]
        if len(regions.boxes):
            pool5 = run.scorer.read.layers(regions, "pool5")[0]
            overall.append(pool5.mean(axis=0))
            for name, row in zip(sample.labels, best_match(sample.boxes, regions.boxes)[1], strict=True):
                on_class.get(name, []).append(pool5[row].copy())
    return [int((np.mean(rows, 0) - np.mean(overall, 0)).argmax()) for rows in on_class.values() if rows]


def _pictures(pictures: list[gallery.Picture]) -> Shown:
    return panels([(f"{picture.title}\n{picture.detail}", picture.image) for picture in pictures], 3)
