"""One linear SVM solved by LIBLINEAR, from the stored bytes written straight into LIBLINEAR's own layout."""

import ctypes
import threading

import numpy as np
from liblinear import liblinear

from rcnn.compiled import kernel
from rcnn.networks.packing import Packed

BIAS_FEATURE = 10.0  # large, so that the bias is hardly regularised
TOLERANCE = 0.1  # LIBLINEAR's default
_NODE = np.dtype([("index", np.intc), ("value", np.double)], align=True)
# LIBLINEAR shuffles with libc's `rand`, which threads share. So they solve in turn, each from the same seed.
_SOLVING = threading.Lock()
USEFUL_THREADS = 2  # one writes its input while the other solves


def solve(
    rows: Packed, positives: int, *, c: float, positive_weight: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Plain hinge loss (solver 3) on `rows`, of which the first `positives` are positive.

    Returns the weights, the bias and each row's score.
    """
    count, width = rows.values.shape
    nodes = np.empty(np.count_nonzero(rows.values) + 2 * count, _NODE)
    pointers = nodes.ctypes.data + _NODE.itemsize * _write_nodes(rows.values, rows.scales, nodes)
    signs = np.where(np.arange(count) < positives, 1.0, -1.0)

    problem = liblinear.problem.__new__(liblinear.problem)  # its constructor is the slow conversion
    problem.l, problem.n, problem.bias = count, width + 1, BIAS_FEATURE
    problem.y = signs.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    problem.x = pointers.ctypes.data_as(ctypes.POINTER(ctypes.POINTER(liblinear.feature_node)))
    settings = liblinear.parameter(f"-q -s 3 -c {c} -w1 {positive_weight} -e {TOLERANCE}")
    with _SOLVING:
        liblinear.liblinear.set_print_string_function(settings.print_func)
        liblinear.liblinear.srand(1)  # found through the library, so it is the libc that the solver uses
        model = liblinear.toPyModel(liblinear.liblinear.train(problem, settings))

    solution = np.ctypeslib.as_array(model.w, (width + 1,)) * model.label[0]
    weights, bias = solution[:-1].astype(np.float32), float(solution[-1] * BIAS_FEATURE)
    return weights, bias, _products(rows.values, weights) * rows.scales + bias


@kernel
def _write_nodes(values: np.ndarray, scales: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Each row becomes its non-zero (index, value) pairs, the bias and an end mark. Returns where rows start."""
    count, width = values.shape
    starts, end = np.empty(count, np.intp), np.uintp(0)  # unsigned, which spares a test for negative indices
    for row in range(count):
        starts[row], scale = end, scales[row]
        for column, value in enumerate(values[row]):
            # Always write and sometimes advance: a branch on sparse features would be mispredicted.
            nodes[end].index, nodes[end].value = column + 1, value * scale
            end += np.uintp(value != 0)
        nodes[end].index, nodes[end].value = width + 1, BIAS_FEATURE
        nodes[end + np.uintp(1)].index = -1
        end += np.uintp(2)
    return starts


@kernel
def _products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`values @ weights`, for which NumPy would first copy all the bytes to floats."""
    products = np.empty(len(values))
    for row in range(len(values)):
        total = np.float32(0)
        for column in range(len(weights)):
            total += np.float32(values[row, column]) * weights[column]
        products[row] = total
    return products
