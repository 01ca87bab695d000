"""The change between two sets of processes, with an interval.

Work is on log times, with one number per process: what a process's own samples agree on can still
be several percent from what the next process finds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ..model import Series

CONFIDENCE = 0.98
"""Two-sided. High enough that repeated looks at three metrics stay rare in false alarms."""

HOST_SPREAD = 0.025
"""Least spread assumed between processes for host times, on an undisturbed shared machine."""

KERNEL_SPREAD = 0.006
"""The same for traced kernel time: what Spyre cards show."""

PAIR_SPREAD = 0.015
"""The same for the ratio of two processes that took turns."""

_PRIOR_DEGREES = 6
"""The floor counts as this many observations of the spread."""

_TINY = 1e-9


@dataclass(frozen=True)
class Observation:
    """One process's centre, and the relative error of it that is known from within the process."""

    value: float
    error: float = 0.0


@dataclass(frozen=True)
class Estimate:
    """A relative change: 0.1 is 10% slower."""

    before: float
    after: float
    change: float
    low: float
    high: float
    error: float = 0.0
    """Standard error of the log ratio."""
    doubt: float = 0.0
    """The log ratio that a disturbed machine could explain. It is part of `low`."""
    fixed_error: float = 0.0
    """The part of `error` that no further process can reduce: a stored baseline's."""

    @property
    def open_error(self) -> float:
        """The rest."""
        return math.sqrt(max(0.0, self.error**2 - self.fixed_error**2))

    def widened(self, slower: float, faster: float) -> "Estimate":
        """Allow for a machine up to `slower` or `faster` than before, both as log ratios."""
        low, high = (1 + self.low) / math.exp(slower), (1 + self.high) * math.exp(faster)
        return replace(self, low=low - 1, high=high - 1, doubt=self.doubt + slower)


def between(
    before: Sequence[Observation | Series], after: Sequence[Observation | Series], floor: float
) -> Estimate:
    """Compare independent processes. `floor` is the least spread assumed between them."""
    sides = [_Group(before, floor), _Group(after, floor)]
    # Each side has its own spread, unless the other's is larger and better known.
    old, degrees = _spread(sides[:1], floor)
    pooled, pooled_degrees = _spread(sides, floor)
    spreads = (old, max(old, pooled)) if len(before) >= len(after) else (pooled, pooled)
    (was, was_error), (now, now_error) = (g.centre(s) for g, s in zip(sides, spreads, strict=True))
    error = math.hypot(was_error, now_error)
    estimate = _estimate(math.exp(was), now - was, error, max(degrees, pooled_degrees))
    return replace(estimate, fixed_error=was_error)


def paired(before: float, ratios: Sequence[Observation], floor: float) -> Estimate:
    """Combine ratios that were each measured side by side."""
    group = _Group(ratios, floor)
    spread, degrees = _spread([group], floor)
    return _estimate(before, *group.centre(spread), degrees)


def _estimate(before: float, log_ratio: float, error: float, degrees: float) -> Estimate:
    half = min(20.0, float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * error)
    low, change, high = (math.expm1(log_ratio + side * half) for side in (-1, 0, 1))
    return Estimate(before, before * (1 + change), change, low, high, error)


class _Group:
    def __init__(self, observations: Sequence[Observation | Series], floor: float) -> None:
        logs = np.log([max(one.value, _TINY) for one in observations])
        self.variances = np.array([one.error for one in observations]) ** 2
        if len(logs) >= 3:
            # One wild process is pulled in to the others, so it neither decides nor blinds.
            distance = np.abs(logs - np.median(logs))
            reach = 3 * np.sqrt(max(floor, 1.4826 * np.median(distance)) ** 2 + self.variances)
            logs = np.clip(logs, np.median(logs) - reach, np.median(logs) + reach)
        self.logs = logs

    def centre(self, spread: float) -> tuple[float, float]:
        weights = 1 / (spread**2 + self.variances + _TINY**2)
        return float(np.average(self.logs, weights=weights)), 1 / math.sqrt(weights.sum())

    def scatter(self, spread: float) -> float:
        squares = (self.logs - self.centre(spread)[0]) ** 2
        return float(np.sum(squares / (spread**2 + self.variances + _TINY**2)))


def _spread(groups: Sequence[_Group], floor: float) -> tuple[float, float]:
    """The spread between processes beyond their own errors, and its degrees of freedom."""
    degrees = sum(len(group.logs) - 1 for group in groups)
    # Paule and Mandel's estimate: the least spread that, with those errors, explains the scatter.
    low, high = floor, max(floor, *(float(np.ptp(group.logs)) for group in groups))
    while high > 1.01 * low + _TINY:
        middle = (low + high) / 2
        too_small = sum(group.scatter(middle) for group in groups) > degrees
        low, high = (middle, high) if too_small else (low, middle)
    variance = low**2
    # The further the spread is above the floor, the less the floor says about it.
    known = floor**2 + min(float(group.variances.min()) for group in groups)
    return math.sqrt(variance), degrees + _PRIOR_DEGREES * known / (known + variance - floor**2)
