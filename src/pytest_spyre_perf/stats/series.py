"""One process's samples, reduced to a centre and its uncertainty."""

import math
from collections.abc import Sequence

import numpy as np

from ..model import Series

LOWER_QUARTILE = 0.25
"""The centre of host timings. Interference only adds time, so the fast samples are the true ones."""

MEDIAN = 0.5
"""The centre of kernel timings, whose noise is two-sided."""

_BLOCKS = 8


def summarise(samples: Sequence[float], centre: float = MEDIAN) -> Series:
    """Summarise samples given in the order they were taken."""
    values = np.asarray(samples, dtype=float)
    value, p50, p95 = (float(q) for q in np.quantile(values, [centre, 0.5, 0.95]))
    return Series(value, _error(values, centre, value), p50, p95, float(values.mean()), len(values))


def _error(values: "np.typing.NDArray[np.float64]", centre: float, value: float) -> float:
    # Neighbouring samples are correlated, so the spread is taken between consecutive blocks.
    blocks = min(_BLOCKS, len(values))
    if blocks < 2 or value <= 0:
        return 0.0
    centres = np.array([np.quantile(block, centre) for block in np.array_split(values, blocks)])
    deviation = 1.4826 * float(np.median(np.abs(centres - np.median(centres))))
    return 1.25 * deviation / value / math.sqrt(blocks)
