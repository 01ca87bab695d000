"""Reading one metric out of a baseline, wherever the metric table says that it is kept."""

import statistics
from collections.abc import Sequence

from ..model import Baseline, Process, Series
from ..rules.metrics import DEVICE, METRICS, definition

PREDICTED_DEVICE = f"predicted {DEVICE}"

Span = tuple[float, float]
"""The least and the most that was seen of a figure."""


def series_of(processes: Sequence[Process], metric: str) -> list[Series]:
    """Collect a metric from each process that has it."""
    return [process.metrics[metric] for process in processes if metric in process.metrics]


def span_of(side: Baseline | None, metric: str) -> Span | None:
    """Return the least and the most that one side saw of a figure."""
    values = _values(side, metric) if side else []
    return (min(values), max(values)) if values else None


def value_of(side: Baseline | None, metric: str) -> float | None:
    """Return the median of what a side's processes saw."""
    values = _values(side, metric) if side else []
    return statistics.median_low(values) if values else None


def headline(baseline: Baseline) -> dict[str, tuple[float, str]]:
    """Collect each figure that a baseline gates by, with its unit, in the order of the metrics."""
    found = {}
    plan = baseline.work and baseline.work.plan
    if plan and plan.spyre and plan.spyre.predicted_ms:
        found[PREDICTED_DEVICE] = (plan.spyre.predicted_ms, "ms")
    gated = [name for name, known in METRICS.items() if known.rule not in ("priced", "reported")]
    for name in dict.fromkeys([*gated, *baseline.processes[0].metrics]):
        if (value := value_of(baseline, name)) is not None:
            found[name] = (value, definition(name).unit)
    return found


def _values(side: Baseline, metric: str) -> Sequence[float]:
    if field := definition(metric).field:
        found: object = side
        for name in field.split("."):
            found = getattr(found, name, None)
        if isinstance(found, float | int):
            return [found]
    if side.work and metric in side.work.counts:
        return side.work.counts[metric]
    return [series.value for series in series_of(side.processes, metric)]
