"""This module tells a cost that recurs, such as a periodic flush, from one long call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median, pstdev

from ..rules.thresholds import Thresholds

_ALIKE = 3
"""Long calls within this ratio of each other are taken to have one cause."""

_EXACT = 1.05
"""Traced times that differ by less than this are the same time."""


@dataclass(frozen=True)
class Recurring:
    """This is what long calls add to every call on average, in the unit of the samples."""

    per_call: float = 0.0
    error: float = 0.0
    undecided: float = 0.0
    """`undecided` is the surplus of the longest call that came too seldom to show its rate."""


def recurring(excess: Sequence[tuple[int, float]], calls: int, thresholds: Thresholds) -> Recurring:
    """Share the surplus of long calls among all `calls`. A call that came once adds nothing.

    `excess` holds the index and the surplus time of each long call, in order.
    """
    per_call = variance = undecided = 0.0
    while excess:
        largest = max(size for _, size in excess)
        alike = [each for each in excess if each[1] * _ALIKE >= largest]
        excess = [each for each in excess if each[1] * _ALIKE < largest]
        if len(alike) < thresholds.recurs_after:
            undecided = max(undecided, largest)
        if len(alike) > 1:
            cost, error = _spread_over(alike, calls)
            per_call, variance = per_call + cost, variance + error**2
    return Recurring(per_call, math.sqrt(variance), undecided)


def _spread_over(alike: Sequence[tuple[int, float]], calls: int) -> tuple[float, float]:
    places, sizes = zip(*alike, strict=True)
    gaps = [later - earlier for earlier, later in pairwise(places)]
    gap = fmean(gaps)
    # They came in a cluster, with no rhythm.
    if max(places[0], calls - 1 - places[-1]) > 1.5 * gap:
        return sum(sizes) / calls, math.hypot(*sizes) / calls
    # Only whole cycles count, so that it does not matter where in a cycle sampling began.
    cost = fmean(sizes) / gap
    irregular = math.hypot(pstdev(gaps) / gap, pstdev(sizes) / fmean(sizes))
    return cost, cost * irregular / math.sqrt(len(gaps))


def split(values: Sequence[float], thresholds: Thresholds) -> tuple[list[float], Recurring]:
    """Split the few calls of a trace into the usual values and what the long ones add."""
    ordered = sorted(values)
    low, middle = ordered[(len(values) - 1) // 4], ordered[(len(values) - 1) // 2]
    # Where most calls are long, they are still the ones that pay a recurring cost.
    level = low if middle > thresholds.long_call * low else middle
    usual = [value for value in values if value <= _EXACT * level]
    if len(usual) == len(values):
        return usual, Recurring()
    centre = median(usual)
    excess = [(i, value - centre) for i, value in enumerate(values) if value > _EXACT * level]
    return usual, recurring(excess, len(values), thresholds)


def per_call(values: Sequence[float], thresholds: Thresholds) -> float:
    """Return the cost of a usual call plus its share of the costs that recur."""
    usual, added = split(values, thresholds)
    return float(median(usual)) + added.per_call
