"""Copies that were resized or saved again, found by their thumbnails. Frames of a still video pass for such too."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from rcnn.data.dataset import Sample

# On six datasets, 98% of halved and recompressed copies reached this, and no other test image did.
_CORRELATION = 0.997
_BATCH = 256  # rows of correlations in memory


def lookalikes(first: Sequence[Sample], second: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    """Each image of `second` that looks like one of `first`, with the closest. Both need their thumbnails."""
    first, second = ([sample for sample in side if sample.thumbnail] for side in (first, second))
    if not first:
        return []
    patterns = _patterns(first)
    return [
        (sample, first[row.argmax()])
        for batch in batched(second, _BATCH, strict=False)
        for sample, row in zip(batch, _patterns(batch) @ patterns.T, strict=True)
        if row.max() >= _CORRELATION
    ]


def _patterns(samples: Sequence[Sample]) -> np.ndarray:
    """Rows whose dot products are correlations. A flat image has zeros, and so looks like none."""
    rows = np.array([np.frombuffer(sample.thumbnail, np.uint8) for sample in samples], np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-6)
