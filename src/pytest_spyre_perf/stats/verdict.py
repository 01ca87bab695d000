"""The regression rule, and when to stop looking."""

import math

from ..model import Verdict
from .interval import Estimate

TO_CONFIRM = 3
"""Processes behind a failure, unless two agree beyond any doubt."""

_NINE_IN_TEN = 1.28
_BEST_T = 2.6
"""Half the interval in standard errors, with as many processes as a verdict ever gets."""

_CLEAR = 1.9
"""Standard errors between an estimate and what it is taken to rule out."""


def decide(estimate: Estimate, tolerance: float) -> Verdict:
    """`regressed` needs the estimate above the tolerance and the interval clear of no change.

    On a disturbed machine it must be above the tolerance by more than the disturbance explains.
    """
    if estimate.change > tolerance:
        beyond_doubt = _log(estimate.change) - estimate.doubt > _log(tolerance)
        return "regressed" if beyond_doubt and estimate.low > 0 else "inconclusive"
    if estimate.high < 0 and (1 + estimate.change) * (1 + tolerance) < 1:
        return "improved"
    return "ok"


def plainly_fine(estimate: Estimate, tolerance: float) -> bool:
    """Within the tolerance, and too far from twice the tolerance to be that by bad luck."""
    reach = _log(estimate.change) + _CLEAR * estimate.open_error
    return estimate.change <= tolerance and reach <= _log(2 * tolerance)


def cannot_fail(estimate: Estimate, tolerance: float, processes: int) -> bool:
    """Whether more processes like these are unlikely ever to give `regressed`."""
    needed = max(_log(tolerance), _BEST_T * estimate.fixed_error)
    if processes < TO_CONFIRM:  # The next one may well find the machine quiet.
        return _log(estimate.change) + _CLEAR * estimate.open_error < needed
    return _log(estimate.change) + estimate.open_error < needed + estimate.doubt


def plainly_slower(estimate: Estimate, tolerance: float) -> bool:
    """Regressed, and so far past both conditions that more processes would not change that."""
    margin = _log(estimate.change) - estimate.doubt - _log(tolerance)
    margin = min(margin, _log(estimate.low))
    return decide(estimate, tolerance) == "regressed" and margin > estimate.open_error


def detectable(estimate: Estimate, tolerance: float) -> float:
    """The smallest slowdown that evidence of this quality calls `regressed` nine times in ten."""
    to_clear_zero = _log(estimate.change) - _log(estimate.low)
    threshold = max(to_clear_zero, _log(tolerance) + estimate.doubt)
    hidden = max(0.0, _log(estimate.high) - _log(estimate.change) - to_clear_zero + estimate.doubt)
    return math.expm1(min(20.0, threshold + hidden + _NINE_IN_TEN * estimate.error))


def _log(change: float) -> float:
    return math.log(max(1 + change, 1e-12))
