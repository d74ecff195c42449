import numpy as np
import pytest
from training.toy_examples import READ, example, sample

from rcnn.boxes import decode, encode, pairwise_iou
from rcnn.params.schema import BboxParams
from rcnn.training.regression import ridge, train_regressors


def released_recipe(features, targets, strength):
    """Centre, whiten, solve the normal equations, and undo the whitening."""
    mean = targets.mean(axis=0)
    values, vectors = np.linalg.eigh(np.cov(targets.T, bias=True))
    whiten = vectors @ np.diag((values + 0.001) ** -0.5) @ vectors.T
    rows = np.hstack([features, np.ones((len(features), 1))])
    solution = np.linalg.solve(
        rows.T @ rows + strength * np.eye(rows.shape[1]), rows.T @ (targets - mean) @ whiten
    )
    solution = solution @ np.linalg.inv(whiten)
    return solution[:-1], solution[-1] + mean


@pytest.mark.parametrize(("rows", "width"), [(1, 30), (20, 50), (300, 10), (2048, 40), (3000, 1500)])
@pytest.mark.parametrize("strength", [0.1, 1000])
def test_ridge_equals_a_direct_solve(rows, width, strength):
    random = np.random.default_rng(rows)
    features, targets = (
        random.normal(1, 1, (rows, width)).astype(np.float32),
        random.normal(0.3, 0.2, (rows, 4)),
    )
    batches = ((features[start : start + 64], targets[start : start + 64]) for start in range(0, rows, 64))
    for found, expected in zip(
        ridge(batches, strength), released_recipe(features, targets, strength), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_each_class_learns_from_its_own_close_proposals():
    random = np.random.default_rng(0)
    cat, dog = np.array([[20, 20, 80, 90]], float), np.array([[120, 120, 180, 190]], float)
    near, far = (
        cat + random.uniform(-4, 4, (200, 4)),
        cat + np.array([35, 0, 35, 0]) + random.uniform(-4, 4, (200, 4)),
    )

    def describe(boxes):
        """Close boxes show where the cat is; the others lie about it."""
        return encode(boxes, cat) * np.where(pairwise_iou(boxes, cat) > 0.6, 1, -1)

    examples = [example(sample([*cat, *dog], ["cat", "dog"]), np.vstack([near, far]), describe)]
    model = train_regressors(examples, ["cat", "dog"], READ, BboxParams(**{"lambda": 1e-3}), workers=2)
    moved = decode(near, describe(near) @ model["weights"][0].T + model["bias"][0])
    assert pairwise_iou(moved, cat).min() > 0.99
    # No proposal is close to the dog, so its boxes stay as they are.
    assert not model["weights"][1].any()
    assert not model["bias"][1].any()
