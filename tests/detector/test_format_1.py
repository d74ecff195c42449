"""Model files that version 0.1.0 wrote, with what it detected. Never write them again: they are the record.

Both were trained on 12 synthetic scenes, and download their backbone on first use.
"""

from pathlib import Path

import numpy as np
import pytest
import skimage.data

import rcnn
from rcnn.detector.model import FORMAT_VERSION, Model
from rcnn.tensor_file import load_tensors, save_tensors

FOLDER = Path(__file__).parent / "format_1"
# The best two in each of scikit-image's astronaut, cat and coffee: class, score and box.
DETECTED = {
    "modern": [
        ("astronaut", 0.3808, (129.2, 15.8, 319.1, 177.3)),
        ("astronaut", 0.1437, (149.3, 14.4, 286.4, 101.6)),
        ("cat", 0.5506, (11.8, 11.7, 393.7, 289.0)),
        ("cat", 0.2730, (233.1, 7.8, 330.6, 114.5)),
        ("cup", 0.3971, (69.7, 52.2, 525.1, 395.6)),
        ("cup", 0.1138, (349.3, 131.2, 414.6, 240.4)),
    ],
    "svm": [
        ("astronaut", 0.7421, (174.4, 64.6, 262.9, 180.9)),
        ("astronaut", 0.4719, (44.6, 1.4, 226.2, 187.5)),
        ("cat", 0.9691, (0.0, 2.8, 450.0, 300.0)),
        ("cat", 0.8561, (247.4, 49.6, 363.7, 163.1)),
        ("cup", 0.6822, (4.2, 0.0, 595.1, 400.0)),
        ("cup", 0.5041, (1.4, 25.3, 216.4, 305.0)),
    ],
}


@pytest.mark.parametrize("name", DETECTED)
def test_detects_what_it_did_when_it_was_written(name):
    detector = rcnn.Detector.load(FOLDER / f"{name}.safetensors", device="cpu", precision="float32")
    photos = [skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.coffee()]
    best = [found[:2] for found in detector.detect(photos, threshold=0)]
    labels, scores, boxes = zip(*DETECTED[name], strict=True)
    assert [label for found in best for label in found.labels] == list(labels)
    # Other processors round otherwise, which can move a stored feature by one step of its byte.
    np.testing.assert_allclose(np.concatenate([found.scores for found in best]), scores, atol=0.005)
    np.testing.assert_allclose(np.concatenate([found.boxes for found in best]), boxes, atol=1)


@pytest.mark.parametrize("name", DETECTED)
def test_saving_it_again_loses_nothing_but_the_old_default_cap(name, tmp_path):
    arrays, old = load_tensors(FOLDER / f"{name}.safetensors")
    assert (old["format_version"], old["settings"]["detect"]["max_detections"]) == (1, 300)
    Model.load(FOLDER / f"{name}.safetensors").save(tmp_path / "new")
    new_arrays, new = load_tensors(tmp_path / "new")
    np.testing.assert_equal(new_arrays, arrays | {"threshold_images": []})
    assert (new["format_version"], new["category_ids"]) == (FORMAT_VERSION, {})
    assert all(new[key] == old[key] for key in ("classes", "backbone", "provenance"))
    old["settings"]["detect"]["max_detections"] = None
    for block, values in old["settings"].items():
        assert {key: new["settings"][block][key] for key in values} == values


@pytest.mark.parametrize(("version", "cap"), [(1, 50), (2, 300)])
def test_a_cap_that_the_user_set_stays(tmp_path, version, cap):
    arrays, description = load_tensors(FOLDER / "svm.safetensors")
    description["settings"]["detect"]["max_detections"] = cap
    save_tensors(tmp_path / "capped", arrays, description | {"format_version": version, "category_ids": {}})
    assert Model.load(tmp_path / "capped").settings.detect.max_detections == cap
