"""The regression rule."""

from ..model import Verdict
from .interval import Estimate


def decide(estimate: Estimate, tolerance: float) -> Verdict:
    """`regressed` needs the estimate above the tolerance and the interval clear of no change."""
    if estimate.change > tolerance:
        return "regressed" if estimate.low > 0 else "inconclusive"
    if estimate.high < 0 and (1 + estimate.change) * (1 + tolerance) < 1:
        return "improved"
    return "ok"
