"""The rule for absolute limits, which need no baseline."""

import math

from msgspec.structs import replace

from ..model import Metric, Verdict
from ..rules.metrics import definition
from ..text.quantities import format_value
from .evidence import Evidence
from .findings import Assessment, worst
from .times import BUSY

_ROOM = 1.2
"""A suggested limit lies this far from the value that was measured."""


def assess_limit(
    name: str, metric: Metric, limit: float, evidence: Evidence, found: Assessment
) -> Metric:
    """A limit is held against what the clock showed, whatever the machine's state."""
    value, is_floor = metric.raw or metric.value, definition(name).higher_is_better
    if value >= limit if is_floor else value <= limit:
        return replace(metric, limit=limit)
    verdict: Verdict = "over-budget"
    word = ("predicted " if metric.source == "predicted" else "") + evidence.word(name)
    text = (
        f"{word} {format_value(value, metric.unit)} is "
        f"{'under' if is_floor else 'over'} the limit of {format_value(limit, metric.unit)}"
    )
    final = True
    if metric.unit in ("ms", "items/s") and metric.source in (None, "estimated"):
        missed = limit / value if is_floor else value / max(limit, 1e-9)
        explained = math.exp(min(process.queueing for process in evidence.processes))
        if name == "p95":
            explained = value / min(run.unqueued_p95_ms or value for run in evidence.runs)
        if explained > missed:
            verdict, text = "suspect", f"{text}, {BUSY}"
        plain = missed > evidence.thresholds.worst_disturbance * explained
        final = plain or len(evidence.runs) > evidence.thresholds.more_processes[0]
    if verdict == "over-budget" and (keyword := definition(name).limit):
        enough = _passing_limit(value, metric.unit, is_floor)
        text += f"; to allow it, set {keyword}={enough:.12g} in @perf_budget"
    found.in_doubt |= not final
    found.decided |= final and verdict == "over-budget"
    found.add(verdict, text)
    return replace(metric, limit=limit, verdict=worst([verdict, metric.verdict]))


def _passing_limit(value: float, unit: str, is_floor: bool) -> float:
    """Return a round limit that this value keeps. Only a count needs no room for noise."""
    if unit == "count":
        return math.ceil(value)
    return float(f"{value / _ROOM if is_floor else value * _ROOM:.2g}")
