"""One process's samples, reduced to a centre and its uncertainty."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..model import Series

LOWER_QUARTILE = 0.25
"""The centre of host timings. Interference only adds time, so the fast samples are true."""

MEDIAN = 0.5
"""The centre of kernel timings, whose noise is two-sided."""

_BLOCKS = 8
_LONGEST_GROUP = 12


def summarise(samples: Sequence[float], centre: float = MEDIAN) -> Series:
    """Summarise samples given in the order they were taken."""
    values = np.asarray(samples, dtype=float)
    groups = grouped(samples, group_size(len(samples)))
    value = float(np.quantile(groups, centre))
    p50, p95 = (float(q) for q in np.quantile(values, [0.5, 0.95]))
    return Series(value, _error(groups, value), p50, p95, float(values.mean()), len(values))


def exactly(value: float) -> Series:
    """A metric that a process yields once."""
    return Series(value, 0, value, value, value, 1)


def centre_of(samples: Sequence[float], centre: float = LOWER_QUARTILE) -> float:
    """The `value` of `summarise` alone."""
    return float(np.quantile(grouped(samples, group_size(len(samples))), centre))


def robust_deviation(values: NDArray[np.float64]) -> float:
    """The standard deviation, estimated from the median absolute deviation."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def group_size(count: int) -> int:
    """How many of `count` samples `grouped` should average."""
    return max(1, min(_LONGEST_GROUP, count // _BLOCKS))


def grouped(samples: Sequence[float], size: int) -> NDArray[np.float64]:
    """Means of short groups.

    A quantile of single calls is blind to a cost paid on every tenth call. A quantile of these is
    not, and still ignores the rare stall.
    """
    values, size = np.asarray(samples, dtype=float), min(size, len(samples))
    means: NDArray[np.float64] = values[len(values) % size :].reshape(-1, size).mean(axis=1)
    return means


def _error(values: NDArray[np.float64], value: float) -> float:
    # Neighbouring samples are correlated, so the spread is taken between consecutive blocks.
    blocks = min(_BLOCKS, len(values))
    if blocks < 2 or value <= 0:
        return 0.0
    centres = np.array([np.median(block) for block in np.array_split(values, blocks)])
    return 1.25 * robust_deviation(centres) / value / math.sqrt(blocks)
