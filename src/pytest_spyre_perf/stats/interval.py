"""The change between two sets of processes, with an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..model import Series

KERNEL_SPREAD = 0.006
"""Least spread assumed between processes for traced kernel time: what Spyre cards show."""


@dataclass(frozen=True)
class Estimate:
    """A relative change: 0.1 is 10% slower."""

    before: float
    after: float
    change: float
    low: float
    high: float


def between(before: Sequence[Series], after: Sequence[Series], floor: float) -> Estimate:
    """Compare independent processes. `floor` is the least spread assumed between them."""
    old, new = before[0], after[0]
    half = 2.6 * math.hypot(floor, floor, old.error, new.error)
    ratio = new.value / old.value
    return Estimate(
        old.value, new.value, ratio - 1, ratio / math.exp(half) - 1, ratio * math.exp(half) - 1
    )
