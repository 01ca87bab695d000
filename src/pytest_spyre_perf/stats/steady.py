"""This module decides whether timings have stopped rising or falling."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..rules.thresholds import Thresholds

_BLOCKS = 7


def settled(times: Sequence[float], thresholds: Thresholds) -> bool:
    """Say whether the last third of a warm-up is no longer faster than the third before it."""
    third = len(times) // 3
    if third == 0:
        return False
    earlier, later = np.median(times[-2 * third : -third]), np.median(times[-third:])
    return bool(later > earlier * (1 - thresholds.settled))


def drift(times: Sequence[float], least: float) -> float:
    """Return the relative change from first to last if it goes one way throughout, or else 0.

    Noise wanders and a disturbance is one step, so neither puts seven blocks of samples in order.
    A change of less than the log ratio `least` is no drift.
    """
    if len(times) < 5:
        return 0.0
    blocks = np.array_split(np.asarray(times), min(_BLOCKS, len(times)))
    centres = np.array([np.quantile(block, 0.25) for block in blocks])
    if centres.min() <= 0:
        return 0.0
    total = float(np.log(centres[-1] / centres[0]))
    out_of_order = sum((b - a) * total <= 0 for a, b in itertools.combinations(centres, 2))
    largest_step = float(np.abs(np.diff(np.log(centres))).max())
    allowed = 1 if len(centres) == _BLOCKS else 0
    if abs(total) < least or out_of_order > allowed or largest_step > 0.6 * abs(total):
        return 0.0
    return float(np.expm1(total))
