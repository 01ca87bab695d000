"""This module prices a change in the work, as a share of the call.

The ops that did not change show how fast the machine ran, so its state cancels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model import Op, Work
from ...rules.thresholds import Thresholds
from ...stats.interval import Estimate
from .difference import Difference


@dataclass(frozen=True)
class Price:
    """A price has its times on the scale of the baseline's call."""

    estimate: Estimate
    scale: float = 1.0
    """`scale` says how many times slower the machine ran now."""
    python_ms: float = 0.0
    """`python_ms` is the part of the change that lies between the ops."""


def identical(total_ms: float) -> Price:
    """Return the price of identical work, which is exactly nothing."""
    return Price(Estimate(total_ms, total_ms, 0.0, 0.0, 0.0))


def of_ops(
    before: Work, after: Work, changes: Difference, thresholds: Thresholds, *, same_machine: bool
) -> Price | None:
    """Price a call that the host's time decides. Return None where a side was not timed."""
    if not before.total_ms or not after.total_ms:
        return None
    old, new = ([side.ms for side in sides] for sides in _sides(changes.unchanged))
    scale, control = _scale(old, new), sum(old) / before.total_ms
    gaps = [(was.gap_ms, now.gap_ms) for was, now in changes.unchanged if was.gap_ms and now.gap_ms]
    # Neighbours slow the interpreter more than arithmetic, so Python has a control of its own.
    many = len(gaps) >= thresholds.least_samples
    python_scale = _middle_ratio(gaps) if many else scale
    was_ms, now_ms = ((w.total_ms or 0) - sum(op.ms for op in w.ops) for w in (before, after))
    python_ms = now_ms / python_scale - was_ms
    python_error = was_ms * (thresholds.python_error if many else thresholds.uncontrolled_error)
    if _has_the_same_wrappers(before, after, changes):
        python_ms = python_error = 0.0
    added, removed = (sum(op.ms for op in ops) for ops in (changes.added, changes.removed))
    added, removed = added / scale + max(python_ms, 0), removed + max(-python_ms, 0)
    estimate = _estimate(
        before.total_ms, added, removed, control * same_machine, python_error, thresholds
    )
    return Price(estimate, scale, python_ms)


def of_kernels(before_ms: float, after_ms: float, call_ms: float, thresholds: Thresholds) -> Price:
    """Price a call that waits for a card, whose kernel times do not depend on the host's state."""
    change = (after_ms - before_ms) / call_ms
    half = thresholds.kernel_price_error * max(before_ms, after_ms) / call_ms
    return Price(Estimate(call_ms, call_ms * (1 + change), change, change - half, change + half))


def _has_the_same_wrappers(before: Work, after: Work, changes: Difference) -> bool:
    """If both have the same wrappers, the time between their steps differs only by noise."""
    if not (before.plan and after.plan) or changes.python_changed:
        return False
    untimed = any(op.step == "fx" and not op.ms for op in (*changes.added, *changes.removed))
    return before.plan.graphs == after.plan.graphs and not untimed


def _sides(pairs: Sequence[tuple[Op, Op]]) -> tuple[list[Op], list[Op]]:
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _scale(old: Sequence[float], new: Sequence[float]) -> float:
    return sum(new) / sum(old) if sum(old) and sum(new) else 1.0


def _middle_ratio(pairs: Sequence[tuple[float, float]]) -> float:
    """Return the median of new over old, weighted by old."""
    old, new = np.array(pairs).T
    order = np.argsort(new / old)
    middle = np.searchsorted(np.cumsum(old[order]), old.sum() / 2)
    return float((new / old)[order][middle])


def _estimate(
    total_ms: float,
    added_ms: float,
    removed_ms: float,
    control: float,
    other_error_ms: float,
    thresholds: Thresholds,
) -> Estimate:
    """`control` is the share of the call that did not change."""
    unsure = max(0.0, 1 - control / thresholds.enough_control)
    spread = thresholds.price_error + unsure * thresholds.uncontrolled_error
    # What was removed was timed in the same calls as the total, so it errs less.
    below, above = (
        math.hypot(
            added_ms * abs(math.expm1(side * spread)), removed_ms * spread / 2, other_error_ms
        )
        for side in (-1, 1)
    )
    net_ms = max(added_ms - removed_ms, -0.999 * total_ms)
    change, low, high = (ms / total_ms for ms in (net_ms, net_ms - below, net_ms + above))
    return Estimate(total_ms, total_ms + net_ms, change, max(low, -1.0), high)
