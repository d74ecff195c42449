"""Class-specific bounding-box regression on pool5 (R-CNN, appendix C)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy.linalg

from rcnn.boxes import best_match, encode
from rcnn.features.layers import LayerReader
from rcnn.parallel import ordered_map
from rcnn.params.schema import BboxParams
from rcnn.progress import progress
from rcnn.training.examples import Example, feature_scale, object_labels

Pairs = tuple[np.ndarray, np.ndarray]  # features (N, D) and targets (N, 4)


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
    gram = moments = None
    count, total = 0, np.zeros(4)
    for features, targets in batches:
        ones = np.ones((len(features), 1), np.float32)
        held.append((np.hstack([features, ones]), np.hstack([targets, ones])))
        count, total = count + len(targets), total + targets.sum(axis=0)
        if count > features.shape[1] and sum(len(part) for part, _ in held) >= 1024:
            gram, moments = _fold(held, gram, moments)
    mean = total / count
    centring = np.vstack([np.eye(4), -mean])  # [targets, 1] @ centring = targets - mean
    if gram is None:
        rows, targets = (np.concatenate(parts, dtype=float) for parts in zip(*held, strict=True))
        solution = rows.T @ _solve(scipy.linalg.blas.dsyrk(1, rows.T, trans=1), strength, targets @ centring)
    else:
        gram, moments = _fold(held, gram, moments)
        solution = _solve(gram, strength, moments @ centring)
    return solution[:-1], solution[-1] + mean


def _fold(held: list[Pairs], gram: np.ndarray | None, moments: np.ndarray | None) -> Pairs:
    """Move the held rows into the upper triangle of X'X, and into X'Y."""
    if gram is None or moments is None:
        width = held[0][0].shape[1]
        gram, moments = np.zeros((width, width), order="F"), np.zeros((width, 5))
    if held:
        rows, targets = (np.concatenate(parts, dtype=float) for parts in zip(*held, strict=True))
        gram = scipy.linalg.blas.dsyrk(1, rows.T, beta=1, c=gram, overwrite_c=True)
        moments += rows.T @ targets
        held.clear()
    return gram, moments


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
