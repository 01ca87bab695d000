"""One process's samples, reduced to a centre and its uncertainty."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..model import Series
from .recurring import split


def summarise(samples: Sequence[float]) -> Series:
    """For traced calls, in the order they were made."""
    usual, added = split(samples)
    value = float(np.median(usual)) + added.per_call
    error = math.hypot(error_of_median(usual), added.error)
    return described(samples, value, error / value if value else 0.0)


def described(samples: ArrayLike, value: float, error: float) -> Series:
    """A centre that was found elsewhere, with the percentiles of `samples`."""
    values = np.asarray(samples, dtype=float)
    p50, p95 = np.quantile(values, [0.5, 0.95]).tolist()
    return Series(value, error, p50, p95, float(values.mean()), len(values))


def exactly(value: float) -> Series:
    """A metric that a process yields once."""
    return Series(value, 0, value, value, value, 1)


def error_of_median(values: ArrayLike) -> float:
    """Its standard error, from the median absolute deviation."""
    array = np.asarray(values, dtype=float)
    return (
        1.25 * 1.4826 * float(np.median(np.abs(array - np.median(array)))) / math.sqrt(len(array))
    )
