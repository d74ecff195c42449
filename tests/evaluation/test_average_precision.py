from fractions import Fraction

import numpy as np
import pytest
from evaluation.cases import CLASSES, found, plain_iou, random_boxes, random_case, sample
from hypothesis import given
from hypothesis import strategies as st

from rcnn.boxes import pairwise_iou
from rcnn.errors import RcnnError
from rcnn.evaluation import overlaps
from rcnn.evaluation.average_precision import evaluate

A, B, FAR = (0, 0, 10, 10), (20, 20, 30, 30), (70, 70, 90, 90)


def plain_ap(samples, detections, name, threshold):
    """The definition, one detection at a time: 11-point and all-point AP."""
    total = sum(int(((s.labels == name) & ~s.difficult).sum()) for s in samples)
    ranked = [
        (d.scores[i], n, d.boxes[i])
        for n, d in enumerate(detections)
        for i in np.flatnonzero(d.labels == name)
    ]
    taken, tried, points = set(), 0, []
    for _, n, box in sorted(ranked, key=lambda row: -row[0]):
        truth = samples[n]
        ious = {i: plain_iou(box, truth.boxes[i]) for i in np.flatnonzero(truth.labels == name)}
        best = max(ious, key=ious.get, default=None)
        if best is not None and ious[best] >= threshold:
            if truth.difficult[best]:
                continue
            taken.add((n, best))
        tried += 1
        points.append((Fraction(len(taken), total), len(taken) / tried))

    def mean_precision(recalls):
        return np.mean([max((p for r, p in points if r >= recall), default=0) for recall in recalls])

    return (
        mean_precision([Fraction(i, 10) for i in range(11)]),
        mean_precision([Fraction(i + 1, total) for i in range(total)]),
    )


@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.5, 0.75, 1.0]))
def test_agrees_with_the_definition(seed, iou):
    samples, detections = random_case(seed)
    result = evaluate(samples, detections, CLASSES, iou)
    assert set(result.ap) == {name for s in samples for name in s.labels[~s.difficult]}
    for name in result.ap:
        expected = plain_ap(samples, detections, name, iou)
        assert (result.ap[name], result.ap_all_points[name]) == pytest.approx(expected)


def test_finds_the_same_pairs_as_comparing_all_across_batches(monkeypatch):
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    boxes, objects = random_boxes(rng, 300) * 2 - 60, random_boxes(rng, 80)
    groups, object_groups = rng.integers(0, 5, 300), rng.integers(1, 4, 80)
    box, target, iou = overlaps.overlapping_pairs(boxes, groups, objects, object_groups, 0.01)
    expected = pairwise_iou(boxes, objects) * (groups[:, None] == object_groups)
    actual = np.zeros_like(expected)
    np.add.at(actual, (box, target), iou)
    np.testing.assert_allclose(actual, expected * (expected >= 0.01))


def test_a_curve_by_hand():
    detections = found(("cat", A, 0.9), ("cat", A, 0.8), ("cat", FAR, 0.7), ("cat", B, 0.6))
    result = evaluate([sample(("cat", A), ("cat", B))], [detections], ["cat"])
    assert result.hits.serial.tolist() == [0, 3]
    assert result.curves["cat"].recall.tolist() == [0.5, 1]
    assert result.curves["cat"].precision.tolist() == [1, 0.5]
    assert result.map == pytest.approx((6 + 5 * 0.5) / 11)
    assert result.map_all_points == 0.75


@pytest.mark.parametrize("hits", [3, 6, 7])
def test_a_recall_exactly_on_the_grid_counts(hits):
    detections = [found(("cat", A, 1))] * hits + [found()] * (10 - hits)
    assert evaluate([sample(("cat", A))] * 10, detections, ["cat"]).map == pytest.approx((hits + 1) / 11)


def test_difficult_objects_are_neither_missed_nor_found():
    truth = sample(("cat", A), ("cat", B), ("cat", FAR), difficult=[1, 2])
    assert evaluate([truth], [found(("cat", B, 3), ("cat", B, 2), ("cat", A, 1))], ["cat"]).map == 1


def test_says_which_classes_are_left_out_or_at_zero():
    truth = sample(("cat", A), ("new", B), ("shy", FAR), ("hard", A), difficult=[3])
    result = evaluate([truth], [found(("cat", A, 1), ("absent", A, 1))], ["cat", "shy", "absent", "hard"])
    assert result.ap == {"cat": 1, "shy": 0, "new": 0}
    left_out, untrained, silent = result.notes
    assert "Left out" in left_out and left_out.endswith(": absent, hard.")
    assert "not trained" in untrained and untrained.endswith(": new.")
    assert "no detections" in silent and silent.endswith(": shy.")


def test_no_detections_at_all_score_zero():
    assert evaluate([sample(("cat", A))], [found()], ["cat"]).map == 0


@pytest.mark.parametrize(
    ("samples", "detections", "iou", "message"),
    [
        ([], [], 0.5, "no objects"),
        ([sample(), sample(("cat", A), difficult=[0])], [found(), found()], 0.5, "no objects"),
        ([sample(("cat", A))], [], 0.5, "detections for 0"),
        ([sample(("cat", A))], [found()], 0, "threshold"),
        ([sample(("cat", A), id="x7")], [found(("cat", A, np.nan))], 0.5, "x7 has NaN"),
        ([sample(("cat", A))], [found(("owl", A, 1))], 0.5, "lacks: owl"),
    ],
)
def test_refuses(samples, detections, iou, message):
    with pytest.raises(RcnnError, match=message):
        evaluate(samples, detections, ["cat"], iou)
