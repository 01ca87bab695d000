"""Comparing a metric of which each side has only a figure, as in another tool's results."""

from ..model import Metric, Verdict
from ..rules.metrics import COUNTS, HOST_FLOOR, definition
from ..rules.thresholds import Thresholds
from ..stats.interval import Observation, between
from ..stats.verdict import decide, detectable
from ..text.quantities import format_change, format_growth, format_value

_NEXT_TO_NOTHING = 1e-9


def compare_figures(
    name: str,
    unit: str,
    before: Observation,
    after: Observation,
    tolerance: float | None,
    thresholds: Thresholds,
) -> Metric:
    """A rate is judged by the time that it implies, and a count as exact."""
    known = definition(name, unit)
    # A ratio to zero has no interval, so a figure that was zero is compared as a count is.
    if name in COUNTS or unit == "count" or not (before.value or known.higher_is_better):
        change = after.value / before.value - 1 if before.value else None if after.value else 0.0
        grew = tolerance is not None and (change is None or change > tolerance + _NEXT_TO_NOTHING)
        verdict: Verdict = "regressed" if grew else "ok"
        return Metric(after.value, unit, verdict, before.value, change, tolerance=tolerance)
    if not (before.value and after.value):
        fell = tolerance is not None and known.higher_is_better and before.value > 0
        change = -1.0 if before.value else None
        verdict = "regressed" if fell else "ok"
        return Metric(after.value, unit, verdict, before.value, change, tolerance=tolerance)
    floor = known.floor or HOST_FLOOR
    shown = judged = between([before], [after], floor, thresholds)
    if known.higher_is_better:
        judged = between([after], [before], floor, thresholds)
    return Metric(
        after.value,
        unit,
        "ok" if tolerance is None else decide(judged, tolerance),
        before.value,
        shown.change,
        (shown.low, shown.high),
        tolerance,
        detectable=None if tolerance is None else detectable(judged, tolerance),
    )


def describe_change(word: str, metric: Metric, *, with_figures: bool = False) -> str:
    """Return words such as `wall time +25.0% (interval +19.0% to +31.0%; allowed +10%)`.

    `with_figures` adds both values, for where no table shows them.
    """
    change = format_growth(metric.value, metric.baseline, metric.change, metric.unit)
    low, high = map(format_change, metric.interval or (0, 0))
    interval = "" if low == high else f"interval {low} to {high}; "
    allowed = f"+{(metric.tolerance or 0) * 100:g}%"
    if definition(word, metric.unit).higher_is_better:
        allowed = f"{(metric.tolerance or 0) * 100:g}% slower"
    if with_figures:
        now, before = (format_value(v or 0, metric.unit) for v in (metric.value, metric.baseline))
        change = f"{now}, was {before}: {change}"
    return f"{word} {change} ({interval}allowed {allowed})"
