import numpy as np
import pytest
from skimage.data import astronaut

import rcnn
from rcnn.boxes import Detections
from rcnn.data.dataset import Sample
from rcnn.explore.example import Example, clearest
from rcnn.explore.search_steps import merging

CAT = Sample("a", None, 50, 50, np.array([[0, 0, 10, 10]], np.float32), np.array(["cat"]), np.array([False]))


def found(*rows):
    """Each row is a class, a score and a width. The cat's is 10."""
    boxes = np.array([[0, 0, width, 10] for *_, width in rows], np.float32).reshape(-1, 4)
    return Detections(boxes, np.array([row[1] for row in rows]), np.array([row[0] for row in rows], str))


@pytest.mark.parametrize(
    ("final", "mistakes", "gain"),
    [
        (found(("cat", 0.9, 9), ("dog", 0.1, 9)), 0, 0.3),
        (found(("cat", 0.9, 9), ("cat", 0.8, 7)), 1, 0.3),
        (found(("dog", 0.9, 9)), 2, -0.6),
        (found(), 1, -0.6),
    ],
)
def test_an_example_counts_what_its_last_picture_would_show(final, mistakes, gain):
    example = Example.of(CAT, found(("cat", 0.9, 6)), final)
    assert (example.mistakes, example.gain) == (mistakes, pytest.approx(gain))


def test_a_right_picture_comes_before_a_large_gain():
    examples = [
        Example(0, 0, 0),
        Example(3, 1, 0.4),
        Example(1, 0, 0.3),
        Example(2, 0, 0.2),
        Example(4, 0, 0.1),
    ]
    assert clearest(examples) == 3
    assert clearest(examples[:2]) == 1


def test_no_stage_of_merging_is_blank():
    pixels = astronaut()[::2, ::2]
    pictures = merging(pixels, rcnn.hierarchy(pixels), 6)
    assert len(pictures) == 6
    for _, picture in pictures:
        assert np.unique(picture.reshape(-1, 3), axis=0, return_counts=True)[1].max() <= 256 * 256 / 2


def test_a_flat_picture_has_one_stage():
    pixels = np.zeros((40, 40, 3), np.uint8)
    assert len(merging(pixels, rcnn.hierarchy(pixels), 6)) == 1
