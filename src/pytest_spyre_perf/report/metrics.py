"""A result's metrics, in the words and figures that every report shares."""

from dataclasses import dataclass

from ..model import VERDICTS, Metric, Result
from ..rules.metrics import CPU, DEVICE, WALL, WORK, definition
from ..text.quantities import format_change, format_growth, format_value


@dataclass(frozen=True)
class Cells:
    """One metric as a row of a table. A cell that does not apply is empty."""

    label: str
    now: str
    baseline: str
    change: str
    interval: str
    limit: str
    allowed: str
    verdict: str


def cells(name: str, metric: Metric) -> Cells:
    """Format a metric, showing only the figures that its verdict used."""
    known, unit = definition(name), metric.unit
    now = format_value(metric.value, unit)
    baseline = "" if metric.baseline is None else format_value(metric.baseline, unit)
    change = format_growth(metric.value, metric.baseline, metric.change, unit)
    ends = metric.interval or ()
    interval = " to ".join(format_value(e, "x") if unit == "x" else format_change(e) for e in ends)
    if name == WORK:  # A price is a change, and its totals would contradict the stopwatch.
        now = baseline = ""
    elif clock := _decided_by_the_clock(metric):
        now, baseline, change, interval = clock, "", "", ""
    label = name
    if metric.source in ("estimated", "predicted"):
        label += f" ({metric.source})"
    elif name == "self_cpu":
        label += " (profiler on)"
    limit = "" if metric.limit is None else format_value(metric.limit, unit)
    allowed = [] if metric.tolerance is None else [f"+{metric.tolerance * 100:g}%"]
    if limit:
        allowed.append(f"{'at least' if known.higher_is_better else 'at most'} {limit}")
    verdict: str = metric.verdict if allowed else ""
    beyond = metric.tolerance is not None and (metric.change or 0) > metric.tolerance
    if verdict == "ok" and beyond and (known.least_growth or name in (CPU, DEVICE)):
        verdict = "too small to count"
    return Cells(label, now, baseline, change, interval, limit, ", ".join(allowed), verdict)


def _decided_by_the_clock(metric: Metric) -> str:
    """A limit is held against the clock, so a corrected time could be on its other side."""
    if metric.limit is None or metric.raw is None or metric.verdict == "regressed":
        return ""
    clock, corrected = (format_value(each, metric.unit) for each in (metric.raw, metric.value))
    return clock if clock != corrected and max(metric.raw, metric.value) > metric.limit else ""


def leading(result: Result) -> tuple[str, Metric] | None:
    """Return the metric that decided the verdict, or wall time where none stands out."""

    def rank(item: tuple[str, Metric]) -> tuple[int, bool, bool, bool]:
        name, metric = item
        stands_out = metric.verdict not in ("ok", "recorded")
        order = VERDICTS.index(metric.verdict if stands_out else "ok")
        return order, not (stands_out and name == DEVICE), name != "speedup", name != WALL

    return min(result.metrics.items(), key=rank, default=None)


def sensitivity(result: Result) -> str:
    """Return the smallest slowdown that a passing test would have caught."""
    times = [result.metrics.get(name) for name in (WALL, DEVICE)]
    least = min((m.detectable for m in times if m and m.detectable is not None), default=None)
    if least is None or result.verdict not in ("ok", "recorded", "improved"):
        return ""
    return f"+{least:.0%}" if least < 10 else "over +1000%"
