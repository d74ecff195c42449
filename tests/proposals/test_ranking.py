import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rcnn.boxes import pairwise_iou
from rcnn.proposals import objectness
from rcnn.proposals.grouping import Hierarchy
from rcnn.proposals.ranking import by_position


def random_boxes(count, seed, span=12):
    corners = np.random.default_rng(seed).integers(0, span, (count, 4), np.int32)
    corners[:, 2:] += corners[:, :2] + 1
    return corners


@given(st.integers(1, 6), st.integers(0, 999))
def test_position_times_a_random_number_then_without_repeats(min_box, seed):
    lists = [random_boxes(count, seed + count, span=4) for count in (1, 41, 90)]
    rng = np.random.default_rng(seed)
    keyed = [((len(boxes) - n) * rng.random(), tuple(box)) for boxes in lists for n, box in enumerate(boxes)]
    expected = dict.fromkeys(b for _, b in sorted(keyed) if min(b[2] - b[0], b[3] - b[1]) >= min_box)
    ranked = by_position([Hierarchy(None, None, boxes, None) for boxes in lists], min_box, seed)
    assert list(map(tuple, ranked)) == list(expected)


@pytest.mark.parametrize("picks", [10, 2000])
@pytest.mark.parametrize("count", [0, 1, 150])
def test_spread_equals_a_plain_greedy_choice(monkeypatch, picks, count):
    monkeypatch.setattr(objectness, "PICKS", picks)
    boxes = np.unique(random_boxes(count, 0), axis=0)
    scores = np.random.default_rng(1).uniform(0.1, 1, len(boxes))
    overlaps, expected = pairwise_iou(boxes, boxes), []
    while len(expected) < len(boxes):
        priority = scores * (1 - overlaps[:, expected[:picks]].max(axis=1, initial=0))
        priority[expected] = -1
        expected.append(priority.argmax())
    assert objectness.spread(boxes, scores).tolist() == expected


def test_a_box_that_encloses_a_pattern_beats_those_that_cut_or_miss_it():
    pixels = np.full((100, 100, 3), 128, np.uint8)
    pixels[30:70, 30:70] = np.random.default_rng(0).integers(0, 255, (40, 40, 3))
    boxes = np.array([(29, 29, 71, 71), (45, 45, 87, 87), (38, 38, 62, 62), (2, 2, 24, 24)], np.int32)
    scores = objectness.objectness(pixels, boxes, np.ones(4))
    assert scores[0] > 5 * scores[1:].max()
