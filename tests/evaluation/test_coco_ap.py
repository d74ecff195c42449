from dataclasses import replace

import numpy as np
import pytest
from evaluation.cases import CLASSES, found, random_boxes, random_case, sample
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from rcnn.evaluation.coco import coco_ap, coco_notes
from rcnn.evaluation.detection_files import write_coco


def reference_ap(samples, detections, folder, cap=100):
    """pycocotools on the file that we write. An area out of range makes it ignore a difficult object."""
    objects = [
        {
            "image_id": int(s.id),
            "category_id": CLASSES.index(s.labels[i]) + 1,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "area": 1e12 if s.difficult[i] else 1,
            "iscrowd": int(s.crowd[i]),
        }
        for s in samples
        for i, (x1, y1, x2, y2) in enumerate(s.boxes.tolist())
    ]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": int(s.id)} for s in samples],
        "categories": [{"id": i + 1} for i in range(len(CLASSES))],
        "annotations": [{"id": i + 1, **record} for i, record in enumerate(objects)],
    }
    truth.createIndex()
    write_coco(folder / "results.json", samples, detections, CLASSES)
    scorer = COCOeval(truth, truth.loadRes(str(folder / "results.json")), "bbox")
    scorer.params.maxDets = [cap]
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"][..., 0, 0]  # objects of any area
    return precision[precision > -1].mean()


@given(seed=st.integers(0, 10**6), crowds=st.booleans())
def test_agrees_with_pycocotools(tmp_path_factory, seed, crowds):
    samples, detections = random_case(seed, images=6, most=25)
    if crowds:
        samples = [replace(s, crowd=s.difficult & (np.arange(len(s.boxes)) % 2 == 0)) for s in samples]
    expected = reference_ap(samples, detections, tmp_path_factory.getbasetemp())
    assert coco_ap(samples, detections) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("objects", "cap"), [(50, 100), (51, 1000), (150, 1000)])
def test_the_cap_of_100_is_lifted_for_crowds(tmp_path, objects, cap):
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, 150)
    samples = [sample(*[(name, box) for name in CLASSES[:2] for box in boxes[:objects]], id="1")]
    detections = [found(*[(name, box, rng.random()) for name in CLASSES[:2] for box in boxes])]
    expected = {most: reference_ap(samples, detections, tmp_path, most) for most in (100, 1000)}
    assert expected[100] < expected[1000]
    assert coco_ap(samples, detections) == pytest.approx(expected[cap])
    assert len(coco_notes(samples)) == (cap > 100)


def test_no_detections_score_zero():
    assert coco_ap([sample(("cat", (0, 0, 5, 5)))], [found()]) == 0
