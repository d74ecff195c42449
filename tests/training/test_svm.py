import numpy as np
import pytest
from liblinear import liblinearutil
from training.toy_examples import READ, example, sample

from rcnn.boxes import best_match
from rcnn.networks.packing import pack
from rcnn.params.schema import SvmParams
from rcnn.training import liblinear
from rcnn.training.examples import feature_scale
from rcnn.training.svm import negative_rows, train_svms

CLASSES = ["cat", "dog"]


@pytest.fixture(scope="module")
def examples():
    """A region looks more like its class the more it overlaps the object, under noise."""
    random = np.random.default_rng(0)
    looks = dict(zip(CLASSES, random.normal(size=(2, 40)), strict=True))

    def image(name):
        corner, size = random.uniform(10, 100, (2, 150, 2))
        labelled = sample([[50, 50, 120, 120]], [name])

        def describe(boxes):
            overlap = best_match(boxes, labelled.boxes)[0][:, None]
            return np.maximum(overlap * looks[name] + random.normal(size=(len(boxes), 40)), 0)

        return example(labelled, np.hstack([corner, corner + size]), describe)

    return [image(CLASSES[index % 2]) for index in range(90)]


def reference_fit(features, signs, c, tolerance):
    model = liblinearutil.train(signs, features.astype(float), f"-q -s 3 -c {c} -w1 2 -B 10 -e {tolerance}")
    weights, bias = model.get_decfun()
    return np.array(weights) * model.get_labels()[0], bias * model.get_labels()[0]


def full_objective(weights, bias, features, signs, c):
    hinge = np.maximum(0, 1 - signs * (features @ weights + bias))
    return (weights @ weights + (bias / 10) ** 2) / 2 + c * (hinge * np.where(signs > 0, 2, 1)).sum()


def all_rows(examples, name):
    positives = [READ(each.load())[:1] for each in examples if name in each.sample.labels]
    negatives = [
        READ(each.load())[
            best_match(each.load().boxes, each.sample.boxes[each.sample.labels == name])[0] < 0.3
        ]
        for each in examples
    ]
    features = np.concatenate(positives + negatives)
    return features, np.where(np.arange(len(features)) < len(positives), 1, -1)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("c", [0.001, 0.1])
def test_our_input_gives_the_solution_of_liblinears_own_conversion(examples, compact, c, monkeypatch):
    monkeypatch.setattr(liblinear, "TOLERANCE", 1e-4)
    features, signs = (part[:500] for part in all_rows(examples, "cat"))
    rows = pack(features, compact=compact)
    weights, bias, scores = liblinear.solve(rows, (signs > 0).sum(), c=c, positive_weight=2.0)
    expected_weights, expected_bias = reference_fit(rows.unpack(), signs, c, 1e-4)
    np.testing.assert_allclose([*weights, bias], [*expected_weights, expected_bias], atol=5e-3 * abs(bias))
    np.testing.assert_allclose(scores, rows.unpack() @ weights + bias, atol=1e-4)


@pytest.mark.parametrize(("passes", "excess"), [(1, 0.05), (2, 0.02)])
def test_mining_reaches_the_objective_of_training_on_all_negatives(examples, passes, excess):
    model, history = train_svms(examples, CLASSES, READ, SvmParams(passes=passes), compact=False, workers=1)
    scale = feature_scale(examples, READ, 1)
    for column, name in enumerate(CLASSES):
        features, signs = all_rows(examples, name)
        problem = features * scale, signs, 0.001
        best = full_objective(*reference_fit(*problem, 0.001), *problem)
        mined = full_objective(model["weights"][column] / scale, model["bias"][column], *problem)
        rounds = [row for row in history if row["class"] == name]
        assert mined <= best * (1 + excess)
        assert rounds[-1]["objective"] == pytest.approx(best, rel=0.05)
        assert rounds[-1]["cache_size"] < len(features) / 4


def test_hard_negatives_beat_as_many_random_ones_and_the_cache_is_bounded(examples):
    features, signs = all_rows(examples, "cat")
    scale, objectives = feature_scale(examples, READ, 1), {}
    for kind in ("hard", "random"):
        params = SvmParams(negatives=kind, cache_size=300)
        model, history = train_svms(examples, CLASSES, READ, params, compact=True, workers=1)
        assert max(row["cache_size"] for row in history) == 300
        objectives[kind] = full_objective(
            model["weights"][0] / scale, model["bias"][0], features * scale, signs, 0.001
        )
    assert objectives["hard"] < 0.8 * objectives["random"]


def test_the_result_does_not_depend_on_the_workers(examples):
    (one, first), (two, second) = (
        train_svms(examples, CLASSES, READ, SvmParams(), compact=True, workers=n) for n in (1, 2)
    )
    np.testing.assert_equal(one, two)
    assert first == second


def test_negatives_keep_clear_of_their_own_class_only():
    labelled = sample(
        [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]], ["cat", "cat", "dog"], [False, True, False]
    )
    boxes = np.array([[0, 0, 10, 3], [0, 0, 10, 2], [20, 0, 30, 10], [40, 0, 50, 10]])
    assert negative_rows(labelled, boxes, "cat", 0.3).tolist() == [False, True, False, True]
    assert negative_rows(labelled, boxes, "cat", 0).tolist() == [False, False, False, True]


def test_a_class_without_negatives_still_gets_a_model():
    only = example(sample([[0, 0, 9, 9]], ["cat"]), np.empty((0, 4)), lambda boxes: np.ones((len(boxes), 3)))
    model, _ = train_svms([only], ["cat"], READ, SvmParams(), compact=True, workers=1)
    assert model["weights"].sum() + model["bias"][0] > 0


def test_features_are_scaled_to_a_mean_norm_of_twenty(examples):
    norms = np.linalg.norm(np.concatenate([READ(each.load()) for each in examples]), axis=1)
    assert norms.mean() * feature_scale(examples, READ, 2) == pytest.approx(20, rel=0.02)
