"""The change between two sets of processes, with an interval.

Work is on log times, with one number per process: what a process's own samples agree on can still
be several percent from what the next process finds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from ..rules.thresholds import DEFAULTS, Thresholds

_TINY = 1e-9


@dataclass(frozen=True)
class Observation:
    """One process's centre. All but `value` are log ratios."""

    value: float
    error: float = 0.0
    """What is known of its error from within the process."""
    slower: float = 0.0
    """How much of `value` may be due to a slow or busy machine."""
    faster: float = 0.0
    """How much a fast machine may have taken off it."""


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
    hidden: float = 0.0
    """The log ratio that a machine faster than before could hide. It is part of `high`."""
    raw: float | None = None
    """`after` with no correction for the machine's state, where one may have been made."""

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
    thresholds: Thresholds = DEFAULTS,
) -> Estimate:
    """Compare independent processes. `floor` is the least spread assumed between them."""
    if len(before) == len(after) == 1:  # No spread shows, and a file can hold thousands of these.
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
    before: float, ratios: Sequence[Observation], floor: float, thresholds: Thresholds = DEFAULTS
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
    """The wider of two intervals: by the floor, which is known, and by the spread that was seen."""
    error, seen = errors
    quantile = (1 + thresholds.confidence) / 2
    t = stdtrit(max(degrees, thresholds.least_degrees), quantile) if degrees else 0
    half = min(20.0, float(max(ndtri(quantile) * error, t * seen)))
    # Rounded, so that equal exact values differ by exactly nothing.
    low, change, high = (round(ratio * math.exp(side * half) - 1, 7) + 0 for side in (-1, 0, 1))
    return Estimate(before, before * ratio, change, low, high, error)


class _Group:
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
    """Paule and Mandel's: the least spread that, with their own errors, explains the scatter."""
    degrees = sum(len(group.logs) - 1 for group in groups)
    low, high = 0.0, max(float(np.ptp(group.logs)) for group in groups)
    while high > 1.01 * low + 1e-4:
        middle = (low + high) / 2
        too_small = sum(group.scatter(middle) for group in groups) > degrees
        low, high = (middle, high) if too_small else (low, middle)
    return low
