"""One linear SVM by dual coordinate descent (Hsieh et al., 2008), which is LIBLINEAR's solver 3.

LIBLINEAR wants 16 bytes for each non-zero value, and writing those takes as long as solving. This works on
the stored bytes themselves, and on threads. The tests hold it to LIBLINEAR's solutions.
"""

import numba
import numpy as np

from rcnn.features.storage import Packed

BIAS_FEATURE = 10.0  # large, so that the bias is hardly regularised
# LIBLINEAR's stopping rule: the spread of the projected gradients in a sweep over all rows.
TOLERANCE, MOST_SWEEPS = 0.1, 1000

# Reordered sums vectorise. Their order is fixed when the kernel is compiled, so results still repeat.
_kernel = numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})


def solve(
    rows: Packed, positives: int, *, c: float, positive_weight: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Plain hinge loss on `rows`, of which the first `positives` are positive.

    Returns the weights, the bias and each row's score.
    """
    signs = np.where(np.arange(len(rows)) < positives, 1.0, -1.0)
    limits = np.where(signs > 0, c * positive_weight, c)
    weights, scores = np.zeros(rows.values.shape[1], np.float32), np.empty(len(rows))
    bias = _descend(rows.values, rows.scales, signs, limits, TOLERANCE, weights, scores)
    return weights, bias, scores


@_kernel
def _descend(
    values: np.ndarray,
    scales: np.ndarray,
    signs: np.ndarray,
    limits: np.ndarray,
    tolerance: float,
    weights: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Each row in turn moves its dual variable, within 0..limit, to the best value. Fills the last two arrays."""
    count = len(values)
    duals, squared_norms, order = np.zeros(count), np.zeros(count), np.arange(count)
    bias, active, too_high, too_low = 0.0, count, np.inf, -np.inf
    np.random.seed(0)  # noqa: NPY002 (Numba's generator, of which each thread has its own)
    for _ in range(MOST_SWEEPS):
        highest, lowest, kept = 0.0, 0.0, 0
        for place in range(active):
            drawn = np.random.randint(place, active)  # noqa: NPY002
            row, order[drawn] = order[drawn], order[place]
            order[place] = row
            gradient = signs[row] * (_dot(values[row], weights) * scales[row] + bias) - 1
            at_zero, at_limit = duals[row] == 0, duals[row] == limits[row]
            if (at_zero and gradient > too_high) or (at_limit and gradient < too_low):
                continue  # pressed firmly against its bound: set aside until the others have converged
            order[place], order[kept] = order[kept], row
            kept += 1
            if (at_zero and gradient >= 0) or (at_limit and gradient <= 0):
                continue
            highest, lowest = max(highest, gradient), min(lowest, gradient)
            if squared_norms[row] == 0:
                squared_norms[row] = _dot(values[row], values[row]) * scales[row] ** 2 + BIAS_FEATURE**2
            dual = min(max(duals[row] - gradient / squared_norms[row], 0), limits[row])
            step, duals[row] = (dual - duals[row]) * signs[row], dual
            _add(weights, values[row], np.float32(step * scales[row]))
            bias += step * BIAS_FEATURE**2
        if highest - lowest > tolerance:
            active, too_high, too_low = kept, highest or np.inf, lowest or -np.inf
        elif active < count:
            active, too_high, too_low = count, np.inf, -np.inf
        else:
            break
    for row in range(count):
        scores[row] = _dot(values[row], weights) * scales[row] + bias
    return bias


@_kernel
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(len(first)):
        total += np.float32(first[column]) * np.float32(second[column])
    return total


@_kernel
def _add(weights: np.ndarray, row: np.ndarray, factor: np.float32) -> None:
    for column in range(len(row)):
        weights[column] += factor * np.float32(row[column])
