"""Repeats of an experiment that differ only in their seeds, and what their spread does to an interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy from scipy.special import stdtrit

from rcnn.params.loading import dotted
lazy from rcnn.evaluation.bootstrap import Interval


def seeds_in(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in dotted(values).items() if key.endswith(".seed")}


def over_seeds(repeats: Sequence[Interval]) -> Interval:
    """The mean of 95% intervals over test images, widened by Student's 95% interval over the repeats.

    The two sources of chance are independent, so their margins add as squares. The images' margin is not
    divided by the number of repeats: those usually share their images.
    """
    values = np.array([repeat.value for repeat in repeats])
    count, mean = len(values), float(values.mean())
    margin = stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 0
    below = np.mean([repeat.value - repeat.low for repeat in repeats])
    above = np.mean([repeat.high - repeat.value for repeat in repeats])
    return Interval(mean, mean - float(np.hypot(below, margin)), mean + float(np.hypot(above, margin)))
