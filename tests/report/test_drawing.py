import subprocess
import sys

import numpy as np
import pytest
from evaluation.cases import found, random_boxes, sample
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor

from rcnn.boxes import pairwise_intersection
from rcnn.report.drawing import class_colours, draw_detections, place_labels
from rcnn.report.style import PALETTE

BOX = (100, 120, 220, 260)


def grey(width=400, height=300):
    return np.full((height, width, 3), 90, np.uint8)


def test_draws_the_box_where_it_is_on_a_copy():
    pixels = grey()
    drawn = np.array(draw_detections(pixels, found(("cat", BOX, 0.5)), colours=["red"]))
    red = (drawn == (255, 0, 0)).all(axis=2)
    assert np.flatnonzero(red[200])[[0, -1]].tolist() == [100, 219]
    assert np.flatnonzero(red[:, 210])[[0, -1]].tolist() == [120, 259]
    assert red[110, 100] and not red[200, 160]  # the label sits on top, and the box is hollow
    np.testing.assert_array_equal(pixels, grey())
    np.testing.assert_array_equal(draw_detections(pixels, found()), pixels)


def test_ground_truth_is_dashed_and_named_unless_a_detection_names_it():
    truth = sample(("cat", BOX))
    alone = np.array(draw_detections(grey(), found(), truth))
    assert 0.3 < (alone[130:250, 100] == 255).mean() < 0.9

    def white_pixels(label):
        return (np.array(draw_detections(grey(), found((label, BOX, 1)), truth)) == 255).all(axis=2).sum()

    assert white_pixels("dog") > white_pixels("cat") + 200


def test_cyrillic_letters_are_not_all_the_same_empty_box():
    first, second = (
        draw_detections(grey(), found((name, BOX, 1)), colours=["red"]) for name in ("каша", "сыры")
    )
    assert first.tobytes() != second.tobytes()


@pytest.mark.parametrize("size", [(1, 1), (2000, 5), (20, 2000), (500, 375), (4000, 3000)])
def test_a_label_is_legible_at_any_size(size):
    drawn = draw_detections(grey(*size), found(("tiger shark", (0, 0, *size), 0.5)), colours=["yellow"])
    text = drawn.convert("L").point(lambda value: 255 * (value < 20)).getbbox()
    assert text[3] - text[1] >= max(11, min(size) / 40)
    assert text[2] - text[0] > 6 * (text[3] - text[1])  # all of it


@given(st.integers(0, 10**6))
def test_labels_stay_inside_apart_and_at_their_boxes(seed):
    rng = np.random.default_rng(seed)
    boxes = (random_boxes(rng, 40) * 4).astype(int)
    sizes = [(int(width), 18) for width in rng.integers(30, 120, 40)]
    places = place_labels(boxes.tolist(), sizes, (400, 400))
    kept = [i for i, place in enumerate(places) if place]
    labels = np.array([places[i] for i in kept])
    assert kept[:4] == [0, 1, 2, 3] and len(kept) > 20
    assert labels.min() >= 0 and labels.max() <= 400
    assert (labels[:, 2:] - labels[:, :2]).tolist() == [list(sizes[i]) for i in kept]
    assert np.count_nonzero(pairwise_intersection(labels, labels)) == len(kept)
    assert pairwise_intersection(np.add(labels, [-1, -1, 1, 1]), boxes[kept]).diagonal().all()


def test_classes_in_one_picture_get_different_colours():
    names = list("abcdefg")
    colours = class_colours(names * 2)
    assert colours[:7] == colours[7:] and set(colours) == set(PALETTE)
    drawn = draw_detections(grey(), found(("a", BOX, 1)))
    assert drawn.getpixel((100, 200)) == ImageColor.getrgb(class_colours(["a"])[0])


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("rcnn.report.drawing, rcnn.evaluation.coco, rcnn.evaluation.read_results", {"matplotlib"}),
        ("rcnn.report.page", set()),
    ],
)
def test_imports_stay_light(modules, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True
    )
    assert not set(loaded.split()) & (heavy | {"torch", "pandas"})
