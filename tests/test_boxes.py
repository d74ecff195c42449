import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from rcnn.boxes import Detections, best_match, clip, decode, encode, pairwise_iou, survivors

seeds = st.integers(0, 10**6)
NONE = np.zeros((0, 4), np.float32)


def nms(boxes, scores, iou):
    return np.fromiter(survivors(boxes, scores, iou), np.intp)


def random_boxes(rng, count):
    corner = rng.integers(0, 20, (count, 2)) * 4
    return np.hstack([corner, corner + rng.integers(1, 16, (count, 2)) * 4]).astype(np.float32)


@given(seeds)
def test_iou_agrees_with_torchvision(seed):
    rng = np.random.default_rng(seed)
    first, second = random_boxes(rng, 20), random_boxes(rng, 7)
    expected = ops.box_iou(torch.from_numpy(first), torch.from_numpy(second)).numpy()
    np.testing.assert_allclose(pairwise_iou(first, second), expected, atol=1e-6)
    overlap, index = best_match(first, second)
    np.testing.assert_allclose(overlap, expected.max(axis=1), atol=1e-6)
    np.testing.assert_allclose(expected[np.arange(20), index], overlap, atol=1e-6)


def test_touching_boxes_and_boxes_without_area_overlap_nothing():
    boxes = np.array([[0, 0, 10, 10], [10, 0, 20, 10], [5, 5, 5, 5]])
    np.testing.assert_array_equal(pairwise_iou(boxes, boxes), np.diag([1, 1, 0]))


def test_small_integer_types_do_not_overflow():
    boxes = np.array([[0, 0, 4000, 3000], [2000, 0, 4000, 3000]], np.int16)
    assert pairwise_iou(boxes, boxes)[0, 1] == 0.5


@given(seeds, st.sampled_from([0.0, 0.3, 0.5, 0.7, 1.0]))
def test_nms_agrees_with_torchvision(seed, iou):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 150).astype(np.float64), rng.normal(size=150)
    expected = ops.nms(torch.from_numpy(boxes), torch.from_numpy(scores), iou)
    assert nms(boxes, scores, iou).tolist() == expected.tolist()


def test_nms_keeps_the_first_of_equal_scores():
    assert nms(np.tile([0.0, 0, 9, 9], (40, 1)), np.ones(40), 0.3).tolist() == [0]


@pytest.mark.parametrize("score", [3, 1.5, 0])
def test_a_nan_box_is_dropped_and_suppresses_nothing(score):
    boxes = np.array([[0, 0, np.nan, 9], [0, 0, 9, 9], [20, 20, 29, 29], [1, 0, 9, 9]])
    assert nms(boxes, np.array([score, 2, 1, 1]), 0.3).tolist() == [1, 2]


def test_no_boxes():
    assert NONE[nms(NONE, np.zeros(0), 0.3)].shape == (0, 4)
    assert best_match(np.array([[0, 0, 5, 5]]), NONE)[0].tolist() == [0]
    assert decode(NONE, encode(NONE, NONE)).shape == (0, 4)


def test_offsets_are_relative_to_the_size_of_the_source():
    offsets = encode(np.array([100.0, 200, 120, 240]), np.array([100.0, 200, 140, 220]))
    assert offsets == pytest.approx([0.5, -0.25, np.log(2), np.log(0.5)])


@given(seeds)
def test_decoding_undoes_encoding(seed):
    rng = np.random.default_rng(seed)
    source, target = random_boxes(rng, 50), random_boxes(rng, 50)
    np.testing.assert_allclose(decode(source, encode(source, target)), target, atol=1e-3)


def test_a_wild_offset_decodes_to_a_finite_box():
    box = decode(np.array([0, 0, 16, 16], np.float32), np.array([0, 0, 500, 500], np.float32))
    assert box[2:] - box[:2] == pytest.approx([1000, 1000])


def test_clipping_keeps_the_type():
    clipped = clip(np.array([[-3, 2, 70, 70]], np.float32), 60, 40)
    assert clipped.tolist() == [[0, 2, 60, 40]] and clipped.dtype == np.float32


def test_selecting_detections_keeps_the_rows_together():
    detections = Detections(np.arange(12).reshape(3, 4), np.array([3, 2, 1]), np.array(["a", "b", "a"]))
    chosen = detections[detections.labels == "a"]
    assert (len(chosen), chosen.scores.tolist(), chosen.boxes[:, 0].tolist()) == (2, [3, 1], [0, 8])
