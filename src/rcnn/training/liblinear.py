"""One linear SVM solved by LIBLINEAR, with its input written directly in LIBLINEAR's own layout."""

import ctypes

import numba
import numpy as np
from liblinear import liblinear

from rcnn.features.storage import Packed

BIAS_FEATURE = 10.0  # large, so that the bias is hardly regularised
_NODE = np.dtype([("index", np.intc), ("value", np.double)], align=True)


def solve(
    rows: Packed, positives: int, *, c: float, positive_weight: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Plain hinge loss on `rows`, of which the first `positives` are positive.

    Returns the weights, the bias and each row's score. Not for threads: LIBLINEAR shuffles with libc's `rand`.
    """
    count, width = rows.values.shape
    nodes = np.empty(np.count_nonzero(rows.values) + 2 * count, _NODE)
    pointers = nodes.ctypes.data + _NODE.itemsize * _write_nodes(rows.values, rows.scales, nodes)
    signs = np.where(np.arange(count) < positives, 1.0, -1.0)

    problem = liblinear.problem.__new__(liblinear.problem)  # its constructor is the slow conversion
    problem.l, problem.n, problem.bias = count, width + 1, BIAS_FEATURE
    problem.y = signs.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    problem.x = pointers.ctypes.data_as(ctypes.POINTER(ctypes.POINTER(liblinear.feature_node)))
    settings = liblinear.parameter(f"-q -s 3 -c {c!r} -w1 {positive_weight!r}")
    liblinear.liblinear.set_print_string_function(settings.print_func)
    liblinear.liblinear.srand(1)  # found through the library, so it is the libc that the solver uses
    model = liblinear.toPyModel(liblinear.liblinear.train(problem, settings))

    solution = np.ctypeslib.as_array(model.w, (width + 1,)) * model.label[0]
    weights, bias = solution[:-1].astype(np.float32), float(solution[-1] * BIAS_FEATURE)
    return weights, bias, _dot(rows.values, weights) * rows.scales + bias


@numba.njit(cache=True)
def _write_nodes(values: np.ndarray, scales: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Each row becomes its non-zero (index, value) pairs, the bias and an end mark. Returns where rows start."""
    count, width = values.shape
    starts = np.empty(count, np.intp)
    end = 0
    for row in range(count):
        starts[row] = end
        for column in range(width):
            # Always write and sometimes advance: a branch on sparse features would be mispredicted.
            nodes[end].index = column + 1
            nodes[end].value = values[row, column] * scales[row]
            end += values[row, column] != 0
        nodes[end].index = width + 1
        nodes[end].value = BIAS_FEATURE
        nodes[end + 1].index = -1
        end += 2
    return starts


def _dot(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Not BLAS: that would first copy all the bytes to floats, and its sums depend on its thread count.
    return np.einsum("nd,d->n", values, weights, dtype=np.float32)
