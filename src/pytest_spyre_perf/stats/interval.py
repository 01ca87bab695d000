"""This module estimates the change between two sets of processes, with an interval.

It works on log times, with one number for each process, because a value on which one process's
samples agree can still be several percent from what the next process finds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from ..rules.thresholds import Thresholds

_TINY = 1e-9


@dataclass(frozen=True)
class Observation:
    """An observation is the value that one process found. Its other fields are log ratios."""

    value: float
    error: float = 0.0
    """`error` is the standard error that the process's own samples show."""
    slower: float = 0.0
    """`slower` is how much of `value` may be due to a slow or busy machine."""
    faster: float = 0.0
    """`faster` is how much a fast machine may have taken off `value`."""


@dataclass(frozen=True)
class Estimate:
    """An estimate is a relative change with its interval. A `change` of 0.1 is 10% slower."""

    before: float
    after: float
    change: float
    low: float
    high: float
    error: float = 0.0
    """`error` is the standard error of the log ratio."""
    doubt: float = 0.0
    """`doubt` is the log ratio that a disturbed machine could explain. `low` allows for it."""
    hidden: float = 0.0
    """`hidden` is the log ratio that a faster machine could hide. `high` allows for it."""
    raw: float | None = None
    """`raw` is `after` without the correction for the machine's state, if one was possible."""

    def widened(self, doubt: float, hidden: float) -> "Estimate":
        """Allow for a machine that was slower or faster than before, by these log ratios."""
        doubt, hidden = min(doubt, 20), min(hidden, 20)
        return replace(
            self,
            low=self.low + (1 + self.low) * math.expm1(-doubt),
            high=self.high + (1 + self.high) * math.expm1(hidden),
            doubt=self.doubt + doubt,
            hidden=self.hidden + hidden,
        )


def between(
    before: Sequence[Observation],
    after: Sequence[Observation],
    floor: float,
    thresholds: Thresholds,
) -> Estimate:
    """Compare independent processes. `floor` is the least spread assumed between them."""
    # Two values show no spread. This shortcut serves files with thousands of results.
    if len(before) == len(after) == 1:
        (old,), (new,) = before, after
        was, now = max(old.value, _TINY), max(new.value, _TINY)
        estimate = _estimate(
            was, now / was, (math.hypot(floor, floor, old.error, new.error), 0), 0, thresholds
        )
        return estimate.widened(new.slower + old.faster, new.faster + old.slower)
    sides = [_Group(before, floor), _Group(after, floor)]
    own, pooled = _spread(sides[:1]), _spread(sides)
    # Each side has its own spread, unless the other's is larger and better known.
    spreads = (own if len(before) >= len(after) else pooled, max(own, pooled))
    old, new = (side.centre(max(floor, each)) for side, each in zip(sides, spreads, strict=True))
    seen = math.hypot(*(s.centre(each).error for s, each in zip(sides, spreads, strict=True)))
    errors = (math.hypot(old.error, new.error), seen)
    estimate = _estimate(
        old.value, new.value / old.value, errors, len(before) + len(after) - 2, thresholds
    )
    return estimate.widened(new.slower + old.faster, new.faster + old.slower)


def paired(
    before: float, ratios: Sequence[Observation], floor: float, thresholds: Thresholds
) -> Estimate:
    """Combine ratios that were each measured side by side."""
    group = _Group(ratios, floor)
    spread = _spread([group])
    ratio = group.centre(max(floor, spread))
    errors = (ratio.error, group.centre(spread).error)
    return _estimate(before, ratio.value, errors, len(ratios) - 1, thresholds)


def _estimate(
    before: float, ratio: float, errors: tuple[float, float], degrees: int, thresholds: Thresholds
) -> Estimate:
    """Take the wider of two intervals: one from the assumed spread, one from the spread seen."""
    error, seen = errors
    quantile = (1 + thresholds.confidence) / 2
    t = stdtrit(max(degrees, thresholds.least_degrees), quantile) if degrees else 0
    half = min(20.0, float(max(ndtri(quantile) * error, t * seen)))
    # Rounding makes equal exact values differ by exactly nothing.
    low, change, high = (round(ratio * math.exp(side * half) - 1, 7) + 0 for side in (-1, 0, 1))
    return Estimate(before, before * ratio, change, low, high, error)


class _Group:
    """A group is the processes of one side, each weighted by how exact it is."""

    def __init__(self, observations: Sequence[Observation], floor: float) -> None:
        logs = np.log([max(one.value, _TINY) for one in observations])
        self.variances = np.array([one.error for one in observations], dtype=float) ** 2
        self._doubts = np.array([(one.slower, one.faster) for one in observations])
        # A process that saw the machine well is not outvoted by those that did not.
        doubts = self._doubts.sum(axis=1)
        self.variances += (doubts - doubts.min()) ** 2
        if len(logs) >= 3:
            # One wild process is pulled in to the others, so it neither decides nor blinds.
            distance = np.abs(logs - np.median(logs))
            usual = max(floor, 1.4826 * np.median(distance)) ** 2 + np.median(self.variances)
            reach = 3 * np.sqrt(usual + self.variances)
            logs = np.clip(logs, np.median(logs) - reach, np.median(logs) + reach)
        self.logs = logs

    def centre(self, spread: float) -> Observation:
        weights = self._weights(spread)
        log, slower, faster = weights @ np.column_stack([self.logs, self._doubts]) / weights.sum()
        return Observation(
            math.exp(log), weights.sum().item() ** -0.5, float(slower), float(faster)
        )

    def scatter(self, spread: float) -> float:
        weights = self._weights(spread)
        return float(weights @ (self.logs - weights @ self.logs / weights.sum()) ** 2)

    def _weights(self, spread: float) -> "np.typing.NDArray[np.float64]":
        return np.asarray(1 / (spread**2 + self.variances + _TINY**2))


def _spread(groups: Sequence[_Group]) -> float:
    """Find the least spread between processes that explains their scatter (Paule and Mandel)."""
    degrees = sum(len(group.logs) - 1 for group in groups)
    low, high = 0.0, max(float(np.ptp(group.logs)) for group in groups)
    while high > 1.01 * low + 1e-4:
        middle = (low + high) / 2
        too_small = sum(group.scatter(middle) for group in groups) > degrees
        low, high = (middle, high) if too_small else (low, middle)
    return low
