"""This module holds the rule that turns an estimate into a verdict."""

import math

from ..model import Verdict
from .interval import Estimate

_NINE_IN_TEN = 1.28
"""This is the normal distribution's 90th percentile."""


def decide(estimate: Estimate, tolerance: float) -> Verdict:
    """Each of `regressed`, `improved` and `ok` is a claim, and needs its evidence.

    Without that evidence, an estimate over the tolerance is `suspect` and any other is
    `inconclusive`.
    """
    bar, change = math.log1p(tolerance), _log(estimate.change)
    raw = change if estimate.raw is None else _log(estimate.raw / estimate.before - 1)
    if estimate.change > tolerance:
        sure = min(change - estimate.doubt, raw) > bar and estimate.low > 0
        return "regressed" if sure else "suspect"
    if max(change + estimate.hidden + estimate.doubt, raw) < -bar and estimate.high < 0:
        return "improved"
    return "ok" if estimate.high <= 2 * tolerance else "inconclusive"


def clears(estimate: Estimate, margin: float) -> bool:
    """Say whether the whole interval is further than the log ratio `margin` from no change."""
    return _log(estimate.low) > margin or _log(estimate.high) < -margin


def detectable(estimate: Estimate, tolerance: float) -> float:
    """Return the least slowdown that such evidence would call `regressed` nine times in ten."""
    to_clear_zero = _log(estimate.change) - _log(estimate.low)
    threshold = max(to_clear_zero, math.log1p(tolerance) + estimate.doubt)
    return math.expm1(min(20.0, threshold + estimate.hidden + _NINE_IN_TEN * estimate.error))


def _log(change: float) -> float:
    return math.log(max(1 + change, 1e-12))
