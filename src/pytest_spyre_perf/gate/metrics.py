"""Holding each metric against its baseline and its limit."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..model import VERDICTS, Metric, Verdict
from ..quantities import format_change, format_value
from ..stats import verdict as rule
from ..stats.interval import Estimate
from ..stats.matching import queueing
from .budget import PART, TIMES, Budget
from .evidence import Evidence
from .parts import no_match

_UNITS = {"memory": "MB", "compile": "s", "throughput": "items/s"} | dict.fromkeys(
    ("graph_breaks", "fallbacks", "kernels"), "count"
)
_WORDS = {
    "wall": "wall time",
    "cpu": "CPU time",
    "device": "device time",
    "p95": "p95 wall time",
    "memory": "peak memory",
    "graph_breaks": "graph breaks",
    "fallbacks": "CPU fallbacks",
}

_WORST_DISTURBANCE = 2.0
"""A limit missed by more than this ratio is not missed by chance."""


@dataclass
class Assessment:
    """The metrics of one measurement, and each reason for a verdict other than `ok`."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    findings: list[tuple[Verdict, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settled: bool = True
    """False while another process could change the verdict."""


def assess(evidence: Evidence, budget: Budget) -> Assessment:
    """Compare every metric that exists, and account for each gated one that does not."""
    found = Assessment()
    for name in (*TIMES, "memory", "compile", *(PART + pattern for pattern in budget.parts)):
        if (value := evidence.value(name)) is not None:
            source = evidence.runs[0].device_source if name == "device" else None
            metric = Metric(value, _UNITS.get(name, "ms"), "ok", source=source)
            found.metrics[name] = _compared(name, metric, evidence, budget, found)
    for name, value, before in _plain(evidence, found.metrics):
        if value is not None and (value or before or name in budget.limits):
            change = value / before - 1 if before else None
            found.metrics[name] = Metric(value, _UNITS.get(name, "ms"), "ok", before, change)
    for name, limit in budget.limits.items():
        if limit is not None and name in found.metrics:
            found.metrics[name] = _limited(name, found.metrics[name], limit, evidence, found)
    gated = {name for name, value in budget.limits.items() if value is not None}
    gated |= {name for name, value in budget.tolerances.items() if value is not None}
    for name in sorted(gated - set(found.metrics)):
        _absent(name, evidence, budget, found)
    return found


def worst(verdicts: list[Verdict]) -> Verdict:
    """The first in the order of verdicts."""
    return min(verdicts, key=VERDICTS.index, default="ok")


def _compared(
    name: str, metric: Metric, evidence: Evidence, budget: Budget, found: Assessment
) -> Metric:
    tolerance, estimate = budget.tolerances.get(name), evidence.estimate(name)
    if estimate is None:
        if tolerance is None or evidence.baseline is None:
            return replace(metric, tolerance=tolerance)
        found.findings.append(("not-compared", f"the baseline has no {_word(name, evidence)}"))
        return replace(metric, verdict="not-compared", tolerance=tolerance)
    metric = replace(
        metric,
        value=estimate.after,
        baseline=estimate.before,
        change=estimate.change,
        interval=(estimate.low, estimate.high),
    )
    if tolerance is None:
        return metric
    verdict: Verdict = "ok"
    if not evidence.negligible(name, estimate):
        verdict = rule.decide(estimate, tolerance)
        found.settled &= _settled(estimate, tolerance, evidence, name)
    metric = replace(
        metric,
        verdict=verdict,
        tolerance=tolerance,
        detectable=rule.detectable(estimate, tolerance),
    )
    if verdict != "ok":
        found.findings.append((verdict, _change(name, metric, estimate, evidence)))
    return metric


def _settled(estimate: Estimate, tolerance: float, evidence: Evidence, name: str) -> bool:
    processes = len(evidence.turns) or len(evidence.series(evidence.processes, name))
    # Between turns, a disturbance can hide a slowdown as well as fake one.
    blind = bool(evidence.turns) and estimate.doubt > tolerance
    if rule.plainly_fine(estimate, tolerance) and not blind:
        return True
    hopeless = rule.cannot_fail(estimate, tolerance, processes) and not blind
    if processes >= rule.TO_CONFIRM:
        return hopeless or rule.plainly_slower(estimate, tolerance)
    beyond_doubt = estimate.low > tolerance + 2 * estimate.error
    return processes > 1 and (beyond_doubt or (hopeless and estimate.change <= tolerance))


def _change(name: str, metric: Metric, estimate: Estimate, evidence: Evidence) -> str:
    now, before = (format_value(v, metric.unit) for v in (estimate.after, estimate.before))
    text = (
        f"{_word(name, evidence)} {now}, was {before} ({format_change(estimate.change)}, interval "
        f"{format_change(estimate.low)} to {format_change(estimate.high)}; "
        f"allowed +{(metric.tolerance or 0) * 100:g}%)"
    )
    if metric.verdict != "inconclusive":
        return text
    if estimate.doubt > 0.02:
        return f"{text}, but the machine was busy enough to explain it; run again when it is quiet"
    return f"{text}, which cannot be told from the spread between processes; raise --spyre-runs"


def _plain(
    evidence: Evidence, metrics: dict[str, Metric]
) -> Iterator[tuple[str, float | None, float | None]]:
    """Metrics that take a limit or are only reported: each name, value and baseline."""
    run, profile, baseline = evidence.runs[0], evidence.profile, evidence.baseline
    old = baseline.profile if baseline else None
    p95s = [
        statistics.median_low(one.p95 for one in series) if series else None
        for side in (evidence.processes, baseline.processes if baseline else ())
        for series in [evidence.series(side, "wall")]
    ]
    yield "p95", p95s[0], p95s[1]
    if run.items and (wall := metrics.get("wall")) and wall.value:
        yield "throughput", run.items / wall.value * 1e3, None
    if run.first_call_ms is not None:
        yield "first_call", run.first_call_ms, None
        breaks = [
            len(side.compilation.graph_breaks) if side.compilation else 0
            for side in (run, baseline or run)
        ]
        yield "graph_breaks", breaks[0], breaks[1] if baseline else None
        before = sum(baseline.fallbacks.values()) if baseline else None
        yield "fallbacks", sum(run.fallbacks.values()), before
    if profile:
        yield "self_cpu", profile.self_cpu_ms, old.self_cpu_ms if old else None
        if run.device_source == "traced" and not profile.loss:
            yield "kernels", profile.kernels or 0, old.kernels if old else None
            yield "transfer", profile.transfer_ms, old.transfer_ms if old else None


def _limited(
    name: str, metric: Metric, limit: float, evidence: Evidence, found: Assessment
) -> Metric:
    is_floor = name == "throughput"
    if metric.value >= limit if is_floor else metric.value <= limit:
        return replace(metric, limit=limit)
    verdict: Verdict = "over-budget"
    text = (
        f"{_word(name, evidence)} {format_value(metric.value, metric.unit)} is "
        f"{'under' if is_floor else 'over'} the limit of {format_value(limit, metric.unit)}"
    )
    if metric.unit in ("ms", "items/s") and metric.source != "traced":
        missed = limit / metric.value if is_floor else metric.value / limit
        levels = [process.levels[0] for process in evidence.processes if process.levels]
        explained = math.exp(min((queueing(level, name) for level in levels), default=0))
        if explained > max(missed, 1.1):
            verdict = "inconclusive"
            text += ", but the machine was busy enough to explain it; run again when it is quiet"
        found.settled &= (
            missed > _WORST_DISTURBANCE * explained or len(evidence.runs) >= rule.TO_CONFIRM
        )
    found.findings.append((verdict, text))
    return replace(metric, limit=limit, verdict=worst([verdict, metric.verdict]))


def _absent(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """A gated metric that does not exist is either out of place here, or lost."""
    run, profile, word = evidence.runs[0], evidence.profile, _word(name, evidence)
    has_limit = budget.limits.get(name) is not None
    expected = evidence.baseline and evidence.series(evidence.baseline.processes, name)
    loss = profile.loss if profile else "the traced pass gave no trace"
    if name == "throughput":
        found.findings.append(("error", "min_throughput needs a count; pass items= to measure()"))
    elif name.startswith(PART) and profile and not (loss and run.device_source == "traced"):
        found.findings.append(("error", no_match(profile, name.removeprefix(PART))))
    elif name in ("device", "kernels") and run.environment.device == "cpu":
        if has_limit or budget.tolerances.get(name) != budget.tolerances.get("wall"):
            found.notes.append(f"the {name} budget is not applicable on the CPU")
    elif name == "compile" and not expected:
        found.notes.append("the compile budget is not applicable: nothing was compiled")
    elif name == "device" and loss:
        found.findings.append(("not-compared", f"device time was lost: {loss}"))
    elif has_limit or expected or name not in TIMES:
        why = {"device": "the workload launched no kernel", "compile": "nothing was compiled"}
        cause = why.get(name) or loss or "this run cannot measure it"
        found.findings.append(("not-compared", f"there is no {word} to check: {cause}"))


def _word(name: str, evidence: Evidence) -> str:
    if name == "compile":
        return f"{'cached' if evidence.cached else 'cold'} compile time"
    if name == "device" and evidence.runs[0].device_source == "estimated":
        return "estimated device time"
    return _WORDS.get(name, name.replace(PART, "part "))
