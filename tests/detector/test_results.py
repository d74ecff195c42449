"""A detector and its results, as Python's users expect them."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skimage.data
from detector.tiny_model import CLASSES, tiny_model
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import rcnn

PHOTO = skimage.data.astronaut()[:300, :400]


@pytest.fixture(scope="module")
def detector():
    return rcnn.Detector(tiny_model(), device="cpu")


@pytest.fixture(scope="module")
def found(detector):
    return detector(PHOTO, threshold=0)


def test_a_folder_gives_a_result_for_each_image(detector, found, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    assert len(detector(tmp_path)) == 1
    Image.fromarray(PHOTO[:50, :70]).save(tmp_path / "b.png")
    first, second = detector(str(tmp_path), threshold=0)
    assert (first.path, first.size, first.pixels) == (tmp_path / "a.png", (400, 300), None)
    assert (second.path, second.size, found.path) == (tmp_path / "b.png", (70, 50), None)
    np.testing.assert_array_equal(first.draw(), found.draw())
    assert np.any(np.asarray(found.draw()) != PHOTO)
    second.path.replace(first.path)
    with pytest.raises(rcnn.RcnnError, match="has changed"):
        first.draw()


def test_the_threshold_is_the_models_own(detector, found):
    assert 0 < len(detector(PHOTO)) == np.count_nonzero(found.scores >= 0.3) < len(found)


def test_classes_and_counts(detector, found):
    assert [CLASSES[index] for index in found.class_ids] == found.labels.tolist()
    assert found.counts == pd.Series(found.labels).value_counts().to_dict()
    cats = detector(PHOTO, threshold=0, classes="cat")
    np.testing.assert_array_equal(cats.boxes, found.boxes[found.class_ids == 0])
    with pytest.raises(rcnn.RcnnError, match="nearest is 'cat'"):
        detector.stream([PHOTO], classes=["cats"])


@pytest.mark.parametrize("count", [0, 3])
def test_a_table_and_supervision(found, count):
    some = found[:count]
    table, theirs = some.to_pandas(), some.to_supervision()
    np.testing.assert_array_equal(table[["x1", "y1", "x2", "y2"]], some.boxes)
    np.testing.assert_array_equal(theirs.xyxy, some.boxes)
    assert table["class"].tolist() == theirs["class_name"].tolist() == some.labels.tolist()
    assert table["class_id"].tolist() == theirs.class_id.tolist() == some.class_ids.tolist()
    assert table["score"].tolist() == theirs.confidence.tolist() == some.scores.tolist()


def test_supervision_is_named_if_it_is_missing(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(rcnn.RcnnError, match="pip install supervision"):
        found.to_supervision()


def test_a_notebook_shows_the_drawing(found):
    shown, _ = DisplayFormatter().format(found[:1])
    picture = np.asarray(Image.open(io.BytesIO(shown["image/jpeg"])), float)
    assert np.abs(picture - found[:1].draw()).mean() < 4


@pytest.mark.parametrize("source", ["", Path("absent.mp4")])
def test_a_path_that_is_nothing(detector, source):
    with pytest.raises(rcnn.RcnnError):
        detector(source)
