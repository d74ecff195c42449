"""How far MABO would move on another sample of test images: a bootstrap over images, as for mAP."""

from collections.abc import Iterable, Sequence

import numpy as np

from rcnn.boxes import best_match
from rcnn.data.dataset import Sample
from rcnn.evaluation.bootstrap import RESAMPLES, Interval


def resampled_mabo(samples: Sequence[Sample], proposals: Iterable[np.ndarray]) -> np.ndarray:
    """MABO on the images as they are, and then on each resample. Equally many images get the same resamples."""
    images, labels, overlaps = [], [], []
    for image, (sample, boxes) in enumerate(zip(samples, proposals, strict=True)):
        wanted = ~sample.difficult
        images += [image] * wanted.sum()
        labels += sample.labels[wanted].tolist()
        overlaps += best_match(sample.boxes[wanted], boxes)[0].tolist()
    owners, best, classes = np.array(images), np.array(overlaps), np.unique(labels, return_inverse=True)[1]

    def mabo(drawn: np.ndarray) -> float:
        copies = np.bincount(drawn, minlength=len(samples))[owners]
        sums, counts = np.bincount(classes, copies * best), np.bincount(classes, copies)
        return np.mean(sums[counts > 0] / counts[counts > 0]) if counts.any() else np.nan

    rng, count = np.random.default_rng(0), len(samples)
    return np.array(
        [mabo(np.arange(count)), *(mabo(rng.integers(count, size=count)) for _ in range(RESAMPLES))]
    )


def mabo_interval(resampled: np.ndarray) -> Interval:
    """The 95% interval of a result of `resampled_mabo`, or of the difference of two."""
    low, middle, high = np.nanquantile(resampled[1:], [0.025, 0.5, 0.975])
    return Interval(resampled[0], resampled[0] + (low - middle), resampled[0] + (high - middle))
