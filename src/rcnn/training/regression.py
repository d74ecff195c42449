"""Class-specific bounding-box regression on pool5 (R-CNN, appendix C)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy.linalg

from rcnn.boxes import best_match, encode
from rcnn.networks.regions import LayerReader
from rcnn.parallel import ordered_map
from rcnn.params.schema import BboxParams
from rcnn.progress import progress
from rcnn.training.examples import Example, feature_scale, object_labels

Pairs = tuple[np.ndarray, np.ndarray]  # features (N, D) and targets (N, 4)
BLOCK = 256  # rows that are widened to float64 at a time


def train_regressors(
    examples: Sequence[Example],
    classes: Sequence[str],
    read: LayerReader,
    params: BboxParams,
    *,
    workers: int,
) -> dict[str, np.ndarray]:
    """Returns `weights` (C, 4, D) and `bias` (C, 4), which apply to unscaled features."""
    with read.repeatable():
        scale = feature_scale(examples, read, workers)

        def fit(name: str) -> tuple[np.ndarray, np.ndarray]:
            pairs = _class_pairs(examples, name, read, params.min_iou)
            return ridge(((features * scale, targets) for features, targets in pairs), params.ridge)

        fitted = list(progress(ordered_map(fit, classes, workers), "Box regression", len(classes), "class"))
    return {
        "weights": np.stack([weights.T * scale for weights, _ in fitted]).astype(np.float32, order="C"),
        "bias": np.stack([bias for _, bias in fitted]).astype(np.float32),
    }


def ridge(batches: Iterable[Pairs], strength: float) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on centred targets with a constant feature: weights (D, 4) and bias (4,).

    The released code also whitens the targets and undoes that on its predictions. All four targets share one
    lambda, so the two steps cancel exactly and are left out.

    With fewer rows than features the N x N form is solved. More rows are folded into the D x D form as they
    arrive, so memory does not grow with the dataset.
    """
    held: list[Pairs] = []
    squares = moments = None  # X'X and X'Y of the rows that are no longer held
    count, total = 0, np.zeros(4)
    for features, targets in batches:
        ones = np.ones((len(features), 1), np.float32)
        held.append((np.hstack([features, ones]), np.hstack([targets, ones])))
        count, total = count + len(targets), total + targets.sum(axis=0)
        if count > features.shape[1] and sum(len(part) for part, _ in held) >= BLOCK:
            squares, moments = _fold(held, squares, moments)
    mean = total / count
    centring = np.vstack([np.eye(4), -mean])  # [targets, 1] @ centring = targets - mean
    if squares is None:
        rows, targets = _take(held)
        solution = _product(rows, _solve(_add_squares(rows.T, None), strength, targets @ centring))
    else:
        squares, moments = _fold(held, squares, moments) if held else (squares, moments)
        solution = _solve(squares, strength, moments @ centring)
    return solution[:-1], solution[-1] + mean


def _take(held: list[Pairs]) -> Pairs:
    rows, targets = map(np.concatenate, zip(*held, strict=True))
    held.clear()
    return rows, targets


def _fold(held: list[Pairs], squares: np.ndarray | None, moments: np.ndarray | None) -> Pairs:
    rows, targets = _take(held)
    return _add_squares(rows, squares), _product(rows, targets) + (0 if moments is None else moments)


def _add_squares(rows: np.ndarray, squares: np.ndarray | None) -> np.ndarray:
    """Add `rows.T @ rows` to the upper triangle of `squares`."""
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK].astype(float, order="C")
        squares = scipy.linalg.blas.dsyrk(1, block.T, beta=1, c=squares, overwrite_c=True)
    assert squares is not None
    return squares


def _product(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`rows.T @ right` in float64, without a float64 copy of `rows`."""
    return np.einsum("nd,nk->kd", rows, right, dtype=float).T


def _solve(upper: np.ndarray, strength: float, right: np.ndarray) -> np.ndarray:
    # A floor keeps the matrix positive definite in floating point however small lambda is.
    upper[np.diag_indices_from(upper)] += max(strength, 1e-12 * np.trace(upper))
    factor = scipy.linalg.cho_factor(upper, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, right, check_finite=False)


def _class_pairs(
    examples: Sequence[Example], name: str, read: LayerReader, min_iou: float
) -> Iterator[Pairs]:
    """The boxes whose best-matching object has this class. The objects themselves are among them, with target 0."""
    for example in examples:
        labels = object_labels(example.sample)
        if name in labels:
            regions = example.load()
            overlap, nearest = best_match(regions.boxes, regions.boxes[: len(labels)])
            rows = np.flatnonzero((overlap > min_iou) & (labels[nearest] == name))
            yield read(regions[rows]), encode(regions.boxes[rows], regions.boxes[nearest[rows]])
