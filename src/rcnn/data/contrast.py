"""Values of more than 8 bits, as the picture that a scientific viewer shows."""

import numpy as np

_OUTLIERS = 1e-4  # the share of pixels at each end that may be dead or hot
_CRUSHED = 4  # they are clipped if they would take the contrast of the rest down by this factor


def to_eight_bits(values: np.ndarray) -> np.ndarray:
    """Any numbers -> uint8 of the same shape, from black at the lowest to white at the highest.

    A sensor fills only a part of its file's range, and the file does not say which. NaN becomes black.
    """
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    low, high = _black_and_white(finite) if finite.size else (0, 1)
    scaled = np.subtract(values, low, dtype=np.float64)
    scaled *= 255 / (high - low or 1)
    return np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    for step in _widening_steps(values.dtype):
        if low >= 0 and high <= 255.001 * step and _are_multiples(values, step):
            return 0, 255 * step
    inner_low = float(np.quantile(values, _OUTLIERS, method="higher"))
    inner_high = float(np.quantile(values, 1 - _OUTLIERS, method="lower"))
    return (inner_low, inner_high) if 0 < _CRUSHED * (inner_high - inner_low) < high - low else (low, high)


def _widening_steps(dtype: np.dtype) -> tuple[float, ...]:
    """What one grey level becomes when an 8-bit picture is saved in this type. Such a picture is kept as it was."""
    if dtype.kind == "f":
        return 1 / 255, 1
    return (257, 256) if dtype.itemsize == 2 else (257, 256, 1)


def _are_multiples(values: np.ndarray, step: float) -> bool:
    levels = values / np.float32(step)
    return bool(np.abs(levels - levels.round()).max() < 1e-3)
