"""This module reduces one process's samples to a central value and its uncertainty."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..model import Series
from ..rules.thresholds import Thresholds
from .recurring import split


def summarise(samples: Sequence[float], thresholds: Thresholds) -> Series:
    """Summarise traced calls, which must be in the order in which they were made."""
    usual, added = split(samples, thresholds)
    value = float(np.median(usual)) + added.per_call
    error = math.hypot(error_of_median(usual), added.error)
    return described(samples, value, error / value if value else 0.0)


def described(samples: ArrayLike, value: float, error: float) -> Series:
    """Combine a central value that the caller found with the percentiles of `samples`."""
    values = np.asarray(samples, dtype=float)
    p50, p95 = np.quantile(values, [0.5, 0.95]).tolist()
    return Series(value, error, p50, p95, float(values.mean()), len(values))


def exactly(value: float) -> Series:
    """Make the series of a metric that a process yields only once."""
    return Series(value, 0, value, value, value, 1)


def error_of_median(values: ArrayLike) -> float:
    """Estimate the median's standard error from the median absolute deviation."""
    array = np.asarray(values, dtype=float)
    deviation = 1.4826 * float(np.median(np.abs(array - np.median(array))))
    return 1.25 * deviation / math.sqrt(len(array))
