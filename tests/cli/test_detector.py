import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from cli.tiny import TINY
from PIL import Image

import rcnn
from rcnn.boxes import pairwise_iou
from rcnn.detector.model import FORMAT_VERSION
from rcnn.evaluation.stored_detections import WITH_BBOX, load_detections
from rcnn.tensor_file import load_tensors, save_tensors

WARPED = {"features.regions": "warp", "features.size": 64, "features.context": 4, "model.boxes": "ridge"}
WARPED |= {"detect.rescore": False}
SMALL_BATCH = {"finetune.positives": 4, "finetune.background": 4, "finetune.steps": 3}
SVM = {"model.scores": "svm", "model.boxes": "ridge"}
METHODS = {
    "shared head": {},
    "learned proposals": {
        "proposals.mode": "learned",
        "features.map_size": 700,
        "features.map_tile": 16,
        "finetune.steps": 3,
    },
    "learned proposals, SVMs": SVM | {"proposals.mode": "learned", "finetune.steps": 3},
    "shared, frozen, SVMs": SVM | {"features.layer": "pool5", "features.bins": 2, "finetune.steps": 0},
    "shared, SVMs on the head's fc7": SVM | {"features.layer": "fc7", "features.bins": 2},
    "shared AlexNet": {"features.backbone": "alexnet", "features.bins": 2},
    "warped, frozen, SVMs": WARPED
    | SVM
    | {"features.layer": "pool5", "features.bins": 2, "finetune.steps": 0},
    "warped, fine-tuned, SVMs on fc6": WARPED
    | SVM
    | SMALL_BATCH
    | {"features.layer": "fc6", "features.bins": 2},
    "warped AlexNet, softmax": WARPED | SMALL_BATCH | {"features.backbone": "alexnet", "features.bins": 1},
}


def assert_same(first, second):
    for name in ("boxes", "scores", "labels"):
        np.testing.assert_equal(getattr(first, name), getattr(second, name))


def held_out_images(scenes):
    ids = (scenes / "ImageSets/Main/test.txt").read_text().split()
    return [scenes / "JPEGImages" / f"{name}.jpg" for name in sorted(ids)]


@pytest.mark.parametrize("method", METHODS)
def test_a_model_detects_what_the_pipeline_did(scenes, tmp_path, method):
    done = rcnn.train(scenes, "a.model", settings=TINY | METHODS[method], workers=1)
    [entry] = Path(".rcnn/store/entries/detect").iterdir()
    expected, _ = load_detections(entry / WITH_BBOX)
    shutil.rmtree(".rcnn")  # the model file is all that is needed
    detector = rcnn.Detector.load(done.model, workers=2)
    for found, wanted in zip(detector.detect(held_out_images(scenes), threshold=0), expected, strict=True):
        assert len(found) > 0
        assert_same(found, wanted)
    assert_same(detector.detect(held_out_images(scenes)[1], threshold=0), expected[1])


def test_a_scale_needs_learned_proposals(trained):
    for path, scale, words in (
        (trained.model, 2, "learned proposals"),
        (None, 0, "above 0"),
        (None, float("nan"), "above 0"),
    ):
        with pytest.raises(rcnn.RcnnError, match=words):
            rcnn.Detector.load(path, scale=scale)


def test_paths_pillow_images_and_arrays_one_or_many(trained, scenes):
    detector, path = rcnn.Detector.load(trained.model), held_out_images(scenes)[0]
    expected, pixels = detector.detect(path, threshold=0), np.asarray(Image.open(path))
    many = detector.detect([str(path), Image.open(path), pixels], threshold=0)
    for found in [*many, *detector.detect(pixels[None], threshold=0), detector.detect(pixels, threshold=0)]:
        assert_same(found, expected)
    assert detector.detect([]) == []
    assert_same(detector.detect(path, threshold=expected.scores[2]), expected[:3])
    with pytest.raises(rcnn.RcnnError):
        detector.detect(None)


@pytest.mark.parametrize("size", [(1, 1), (20, 2000), (2000, 20), (300, 300), (3000, 4000)])
def test_odd_images_give_valid_results(trained, size):
    found = rcnn.Detector.load(trained.model).detect(np.full((*size, 3), 90, np.uint8), threshold=0)
    assert found.boxes.shape == (len(found.scores), 4) == (len(found.labels), 4)
    assert ((found.boxes >= 0) & (found.boxes <= np.tile(size[::-1], 2))).all()


def test_a_saved_model_is_the_same_file(trained):
    rcnn.Detector.load(trained.model).save("copy.model")
    assert Path("copy.model").read_bytes() == trained.model.read_bytes()
    assert str(trained.model.parent.parent) not in json.dumps(load_tensors(trained.model)[1])


@pytest.mark.parametrize("damage", ["cut", "weight", "class", "empty"])
def test_a_damaged_model_is_refused(trained, damage):
    data = trained.model.read_bytes()
    changed = {
        "cut": data[:-100],
        "weight": data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
        "class": data.replace(b"cup", b"cap", 1),
        "empty": b"",
    }
    Path("bad.model").write_bytes(changed[damage])
    with pytest.raises(rcnn.RcnnError, match=r"bad\.model is damaged"):
        rcnn.Detector.load("bad.model")


def test_a_newer_format_is_refused(trained):
    arrays, description = load_tensors(trained.model)
    save_tensors(Path("new.model"), arrays, description | {"format_version": FORMAT_VERSION + 1})
    with pytest.raises(rcnn.RcnnError, match="Upgrade"):
        rcnn.Detector.load("new.model")


def test_the_built_in_model_finds_what_is_in_the_sample_photographs():
    """Downloads DINOv2 on first use."""
    person, cat = rcnn.Detector.load().detect([skimage.data.astronaut(), skimage.data.chelsea()])
    assert (person.labels[0], cat.labels[0]) == ("person", "cat")
    assert pairwise_iou(person.boxes[:1], np.array([[20, 15, 365, 512]])) > 0.7
