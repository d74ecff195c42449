"""A YOLOv2 model's detections on VOC2007 test, against the APs that were published with them."""

import json
import shutil

import numpy as np
import pytest

from rcnn.data.reading import read_dataset
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.read_results import read_detections


def test_reproduces_the_published_aps(real_data, tmp_path):
    folder = real_data / "data/voc2007-test-scoring"
    shutil.unpack_archive(folder / "annotations.tar.xz", tmp_path)
    dataset = read_dataset(tmp_path, need_images=False)
    results = read_detections(folder / "detections", dataset, dataset.samples)
    evaluation = evaluate(dataset.samples, results.detections, results.classes)
    published = json.loads((folder / "detections/ap.json").read_text())["ap"]

    assert (len(dataset.samples), len(published)) == (4952, 19)
    assert evaluation.ap["person"] == 0  # the one class without a file
    for name, expected in published.items():
        curve = evaluation.curves[name]
        assert evaluation.ap[name] == pytest.approx(expected, abs=1e-3)
        # What difference there is comes from their grid, which lies just above 0.3, 0.6 and 0.7.
        on_their_grid = [curve.precision[curve.recall >= t].max(initial=0) for t in np.arange(0, 1.1, 0.1)]
        assert np.mean(on_their_grid) == pytest.approx(expected, abs=1e-9)
