"""Detections that are stored in parts, and scored without being held."""

import tracemalloc

import numpy as np
import pytest
from evaluation.cases import CLASSES, random_boxes, random_case, sample

from rcnn.boxes import Detections
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.coco import coco_ap
from rcnn.evaluation.error_types import count_errors, worst_false_positives
from rcnn.evaluation.object_sizes import ap_by_size
from rcnn.evaluation.stored_detections import IMAGES_A_PART, load_detections, save_part


def stored(folder, detections):
    description = {"classes": CLASSES, "backbone": {}, "images": len(detections)}
    for part, start in enumerate(range(0, len(detections), IMAGES_A_PART)):
        save_part(folder, part, detections[start : start + IMAGES_A_PART], description)
    return load_detections(folder)[0]


@pytest.mark.parametrize("images", [1, IMAGES_A_PART, 2 * IMAGES_A_PART + 1])
def test_reads_back_like_a_list(tmp_path, images):
    _, detections = random_case(0, images, most=3)
    lazy = stored(tmp_path, detections)
    for read, written in zip(
        [*lazy, lazy[-1], *lazy[::-7]], [*detections, detections[-1], *detections[::-7]], strict=True
    ):
        np.testing.assert_equal(vars(read), vars(written))


def test_memory_does_not_grow_with_the_false_detections(tmp_path):
    rng = np.random.default_rng(0)
    strays = Detections(random_boxes(rng, 500), rng.random(500, np.float32), rng.choice(CLASSES, 500))

    def peak(images):
        samples = [sample(("cat", (200, 200, 220, 220)))] * images
        detections = stored(tmp_path / str(images), [strays] * images)
        tracemalloc.start()
        try:
            result = evaluate(samples, detections, CLASSES)
            count_errors(result), worst_false_positives(result, 5), ap_by_size(result)
            coco_ap(samples, detections)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # a first call also pays for what NumPy imports on demand
    # Scores alone would take 4 bytes a detection.
    assert peak(8 * IMAGES_A_PART) - peak(2 * IMAGES_A_PART) < 3 * len(strays) * 6 * IMAGES_A_PART
