"""Error types, object sizes and the bootstrap."""

from dataclasses import replace

import numpy as np
import pytest
from evaluation.cases import CLASSES, found, plain_iou, random_case, sample
from hypothesis import given
from hypothesis import strategies as st

from rcnn.errors import RcnnError
from rcnn.evaluation import bootstrap
from rcnn.evaluation.average_precision import evaluate
from rcnn.evaluation.bootstrap import map_interval, paired_difference, resampled_map
from rcnn.evaluation.error_types import count_errors, similarity, worst_false_positives, worst_misses
from rcnn.evaluation.object_sizes import SizeScore, ap_by_size

CAT, DOG, CAR, NOTHING = (0, 0, 20, 20), (30, 0, 60, 30), (60, 60, 100, 100), (0, 80, 10, 90)
STREET = sample(("cat", CAT), ("dog", DOG), ("car", CAR))


def test_names_each_kind_of_error():
    boxes = [CAT, CAT, (0, 0, 20, 5), DOG, CAR, NOTHING, (0, 0, 20, 1), (0, 0, 60, 30)]
    result = evaluate([STREET], [found(*[("cat", box, -rank) for rank, box in enumerate(boxes)])], CLASSES)
    assert [(e.kind, e.object_label, round(e.overlap, 2)) for e in worst_false_positives(result, 10)] == [
        ("localisation", "cat", 1),  # a duplicate
        ("localisation", "cat", 0.25),
        ("similar class", "dog", 1),
        ("other class", "car", 1),
        ("background", None, 0),
        ("background", None, 0),  # on the cat, but at IoU 0.05
        ("localisation", "cat", 0.22),  # though it overlaps the dog more
    ]
    assert len(worst_false_positives(result, 2)) == 2


def test_counts_errors_among_as_many_detections_as_there_are_objects():
    hard = sample(("cat", CAT), difficult=[0])
    detections = [found(("cat", DOG, 4), ("cat", NOTHING, 1)), found(("cat", CAR, 3)), found(("cat", CAT, 9))]
    counts = count_errors(evaluate([STREET, STREET, hard], detections, CLASSES))
    assert counts["cat"] == {"localisation": 0, "similar class": 1, "other class": 1, "background": 0}
    assert sum(counts["dog"].values()) == 0


@given(st.integers(0, 10**6))
def test_the_top_errors_are_those_of_a_plain_ranking(seed):
    samples, detections = random_case(seed, images=12, most=4)
    samples = [replace(s, difficult=np.zeros_like(s.difficult)) for s in samples]
    ranked = [
        (*row, n) for n, d in enumerate(detections) for row in zip(d.scores, d.labels, d.boxes, strict=True)
    ]
    ranked.sort(key=lambda row: (-row[0], CLASSES.index(row[1])))
    taken, false, outcomes = set(), [], {name: [] for name in CLASSES}
    for score, name, box, n in ranked:
        ious = {i: plain_iou(box, samples[n].boxes[i]) for i in np.flatnonzero(samples[n].labels == name)}
        best = max(ious, key=ious.get, default=None)
        hit = best is not None and ious[best] >= 0.5 and (n, best) not in taken
        outcomes[name].append(hit)
        if hit:
            taken.add((n, best))
        else:
            false.append((score, name, n))
    result = evaluate(samples, detections, CLASSES)
    assert [(e.score, e.label, e.image) for e in worst_false_positives(result, 4)] == false[:4]
    for name, counts in count_errors(result).items():
        assert sum(counts.values()) == outcomes[name][: result.curves[name].objects].count(False)


def test_similar_classes():
    names = ["Bird", "aeroplane", "cat", "reef_shark", "Tiger Shark", "RBC"]
    assert np.argwhere(np.triu(similarity(names))).tolist() == [[0, 1], [0, 2], [3, 4]]


def test_misses_take_the_classes_in_turn_largest_first():
    truth = sample(("cat", CAT), ("dog", DOG), ("dog", CAR), ("car", CAR), ("car", DOG), difficult=[4])
    misses = worst_misses(evaluate([truth], [found(("car", CAR, 1))], CLASSES), 5)
    assert [(miss.label, miss.share) for miss in misses] == [("dog", 0.16), ("cat", 0.04), ("dog", 0.09)]


def test_a_size_is_scored_without_the_objects_and_errors_of_other_sizes():
    small = (0, 0, 5, 5)
    truth = sample(("cat", small), ("cat", CAR))
    detections = found(("cat", (40, 40, 45, 45), 3), ("cat", CAR, 2), ("cat", small, 1))
    assert ap_by_size(evaluate([truth], [detections], ["cat"])) == {
        "small": SizeScore(objects=1, map=0.5),
        "large": SizeScore(objects=1, map=1),
    }


@given(st.integers(0, 10**6))
def test_a_resample_scores_like_the_repeated_images(seed):
    samples, detections = random_case(seed, most=5)
    rng = np.random.default_rng(seed)
    detections = [found(*zip(d.labels, d.boxes, rng.random(len(d)), strict=True)) for d in detections]
    copies = rng.integers(0, 3, (len(samples), 3))
    copies[0] += 1  # the first image always has an object
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bootstrap, "CELLS_AT_ONCE", 30)
        actual = resampled_map(evaluate(samples, detections, CLASSES), copies.T)
    for column, value in zip(copies.T, actual, strict=True):
        drawn = np.repeat(np.arange(len(samples)), column)
        repeated = evaluate([samples[i] for i in drawn], [detections[i] for i in drawn], CLASSES)
        assert value == pytest.approx(repeated.map)


def test_the_interval_is_seeded_and_narrows_with_the_root_of_the_images():
    few, many = (evaluate(*random_case(1, images=images), CLASSES) for images in (25, 400))
    wide, narrow = map_interval(few), map_interval(many)
    assert wide == map_interval(few) != map_interval(few, seed=1)
    assert narrow.low < many.map < narrow.high
    assert 3 < (wide.high - wide.low) / (narrow.high - narrow.low) < 5.5


def test_resamples_without_objects_are_left_out():
    result = evaluate([sample(("cat", CAT)), sample()], [found(("cat", CAT, 1)), found()], ["cat"])
    assert map_interval(result) == bootstrap.Interval(1, 1, 1)


def test_pairing_shows_a_gain_that_separate_intervals_hide():
    samples, detections = random_case(2, images=40)
    baseline = evaluate(samples, detections, CLASSES, iou=0.5)
    variant = evaluate(samples, detections, CLASSES, iou=0.4)
    gain = paired_difference(variant, baseline)
    assert map_interval(variant).low < map_interval(baseline).high
    assert 0 < gain.low < gain.value < gain.high
    assert paired_difference(baseline, baseline) == bootstrap.Interval(0, 0, 0)
    with pytest.raises(RcnnError, match="same images"):
        paired_difference(evaluate(samples[::-1], detections[::-1], CLASSES), baseline)


def test_the_interval_covers_the_mean_score_of_many_test_sets():
    classes = [f"class {i}" for i in range(15)]
    intervals = [
        map_interval(evaluate(*random_case(seed, 100, classes, most=5), classes), resamples=200)
        for seed in range(50)
    ]
    mean = np.mean([interval.value for interval in intervals])
    assert sum(interval.low < mean < interval.high for interval in intervals) >= 44
