"""What lies between a transformer's 8-bit products, in one pass over each token.

A row of bytes stands for `(byte - zero) * step`, with a step of its own.
"""

import numpy as np

from rcnn.compiled import helper, kernel

type Product = tuple[
    np.ndarray, np.ndarray, np.ndarray
]  # sums, and the rows' steps and the bias that they lack

SIGNED_ZERO, GELU_ZERO = 128, 12  # GELU goes only a little below zero
# The normal distribution function is 0.5 + x * P(x * x) within this reach, to 1e-4.
REACH = np.float32(4)
POLYNOMIAL = np.array(
    [2.6855269e-08, -1.8241352e-06, 5.2838617e-05, -0.0008660413, 0.0090527802, -0.065268559, 0.39845888],
    np.float32,
)


@helper
def _to_bytes(row: np.ndarray, zero: int, out: np.ndarray) -> np.float32:
    above, below, bits = np.float32(1 / (255 - zero)), np.float32(-1 / zero), np.int32(0)
    for index in range(len(row)):  # positive floats sort like their bits, whose maximum vectorises
        bits = max(bits, np.float32(row[index] * (above if row[index] > 0 else below)).view(np.int32))
    step = np.int32(bits).view(np.float32) + np.float32(1e-20)
    gain, offset = np.float32(1) / step, np.float32(zero + 0.5)
    for index in range(len(row)):
        out[index] = np.int32(row[index] * gain + offset)
    return step


@kernel
def plain(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    out, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    for token in range(len(rows)):
        steps[token] = _to_bytes(rows[token], SIGNED_ZERO, out[token])
    return out, steps


@kernel
def normalised(
    rows: np.ndarray, gain: np.ndarray, shift: np.ndarray, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    out, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    channels = rows.shape[1]
    work = np.empty(channels, np.float32)
    for token in range(len(rows)):
        row, total, squares = rows[token], np.float32(0), np.float32(0)
        for index in range(channels):
            total += row[index]
        mean = total / np.float32(channels)
        for index in range(channels):
            squares += (row[index] - mean) * (row[index] - mean)
        inverse = np.float32(1 / np.sqrt(squares / channels + epsilon))
        for index in range(channels):
            work[index] = (row[index] - mean) * inverse * gain[index] + shift[index]
        steps[token] = _to_bytes(work, SIGNED_ZERO, out[token])
    return out, steps


@kernel
def activated(product: Product) -> tuple[np.ndarray, np.ndarray]:
    """By GELU."""
    sums, earlier_steps, bias = product
    out, steps = np.empty(sums.shape, np.uint8), np.empty(len(sums), np.float32)
    work = np.empty(len(bias), np.float32)
    for token in range(len(sums)):
        row, step = sums[token], earlier_steps[token]
        for index in range(len(work)):
            value = row[index] * step + bias[index]
            near, series = min(max(value, -REACH), REACH), np.float32(0)
            for power in range(len(POLYNOMIAL)):
                series = series * (near * near) + POLYNOMIAL[power]
            work[index] = max(value, -REACH) * (np.float32(0.5) + near * series)
        steps[token] = _to_bytes(work, GELU_ZERO, out[token])
    return out, steps


@kernel
def completed(product: Product, onto: np.ndarray | None) -> np.ndarray:
    """In place."""
    sums, steps, bias = product
    for token in range(len(sums)):
        row, step = sums[token], steps[token]
        for index in range(len(bias)):
            row[index] = (
                row[index] * step + bias[index] + (np.float32(0) if onto is None else onto[token, index])
            )
    return sums
