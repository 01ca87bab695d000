"""The result of `spyre_profile.compare`."""

from collections.abc import Sequence

from ..model import Metric, Result, Verdict
from ..rules.metrics import WALL
from ..stats.interval import Estimate
from ..text.quantities import format_ms
from .findings import Finding


def judge_speedup(
    name: str, estimate: Estimate, least: float | None, problems: Sequence[Finding]
) -> Result:
    """Judge a speed-up. In `estimate`, `before` is the candidate and `after` the reference."""
    speedup, low, high = (1 + change for change in (estimate.change, estimate.low, estimate.high))
    reason = (
        f"speed-up {speedup:.3f}x (interval {low:.3f}x to {high:.3f}x): the candidate takes "
        f"{format_ms(estimate.before)}, the reference {format_ms(estimate.after)}"
    )
    verdict: Verdict = "ok"
    if least is not None and speedup < least:
        verdict = "over-budget" if high < least else "suspect"
        reason += f"; min_speedup is {least:g}x"
        if verdict == "suspect":
            reason += ", which noise could explain; run again when the machine is quiet"
    metrics = {
        "speedup": Metric(speedup, "x", verdict, interval=(low, high), limit=least),
        WALL: Metric(estimate.before, "ms", "ok"),
        "reference": Metric(estimate.after, "ms", "ok"),
    }
    if problems:
        verdict, reason = problems[0].verdict, problems[0].reason
    return Result("", name, verdict, reason, metrics, (), (), (), failed=False, processes=1)
