"""Holding each metric against its baseline and its limit."""

import math
import statistics
from collections.abc import Iterator

from msgspec.structs import replace

from ..model import VERDICTS, Metric, Profile, Verdict
from ..rules.metrics import DEVICE, METRICS, PART, TOKEN_TIMES, WALL, WORK, definition
from ..rules.thresholds import THRESHOLDS
from ..stats import verdict as rule
from ..stats.interval import Estimate, Observation
from ..text.quantities import format_value
from .budget import Budget
from .evidence import Evidence
from .figures import compare_figures, describe_change
from .findings import Assessment
from .omissions import account_for_absent, unseen
from .work import verdicts as work_verdicts

_BUSY = "but the machine was busy enough to explain it; run again when it is quiet"


def assess(evidence: Evidence, budget: Budget) -> Assessment:
    """Compare every metric that exists, and account for each gated one that does not."""
    found = Assessment()
    compared = [name for name, metric in METRICS.items() if metric.tolerance]
    for name in (*compared, *(PART + pattern for pattern in budget.parts)):
        if (value := evidence.value(name)) is not None:
            source = evidence.runs[0].device_source if name == DEVICE else None
            raw = value if evidence.on_host(name) else None
            metric = Metric(value, definition(name).unit, "ok", source=source, raw=raw)
            if name in TOKEN_TIMES and evidence.runs[0].environment.device != "imported":
                series = evidence.series(evidence.processes, name)
                p50, p95 = map(
                    statistics.median_low, zip(*((s.p50, s.p95) for s in series), strict=True)
                )
                metric = replace(metric, p50=p50, p95=p95)
            found.metrics[name] = _compared(name, metric, evidence, budget, found)
    _add_imported(evidence, budget, found)
    _add_work(evidence, budget, found)
    for name, value, before in _plain(evidence):
        if value is not None and (value or before or name in budget.limits):
            change = value / before - 1 if before else None
            found.metrics[name] = Metric(value, definition(name).unit, "ok", before, change)
    for name, limit in budget.limits.items():
        if limit is not None and name in found.metrics:
            found.metrics[name] = _limited(name, found.metrics[name], limit, evidence, found)
        if limit is not None and (why := unseen(name, found.metrics.get(name), evidence)):
            found.findings.append(("error", why))
    gated = {name for name, value in budget.limits.items() if value is not None}
    gated |= {name for name, value in budget.tolerances.items() if value is not None}
    for name in sorted(gated - set(found.metrics)):
        account_for_absent(name, evidence, budget, found)
    return found


def _add_imported(evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """Another tool's own metrics, such as its rates, take the tolerance of wall time."""
    now, tolerance = evidence.runs[0].timings.metrics, budget.tolerances.get(WALL)
    old = evidence.baseline.processes[0].metrics if evidence.baseline else {}
    for name in {**now, **old}:
        if definition(name).tolerance or name.startswith(PART):
            continue
        unit = definition(name).unit
        if name in now and name in old:
            before, after = (Observation(side[name].value, side[name].error) for side in (old, now))
            metric = found.metrics[name] = compare_figures(name, unit, before, after, tolerance)
            if metric.verdict != "ok":
                found.findings.append((metric.verdict, describe_change(name, metric)))
        elif name in now:
            found.metrics[name] = Metric(now[name].value, unit, "ok", tolerance=tolerance)
        if old and tolerance is not None and (name in now) != (name in old):
            side = "baseline" if name in now else "file"
            found.findings.append(("not-compared", f"the {side} has no {name}; record it again"))


def _add_work(evidence: Evidence, budget: Budget, found: Assessment) -> None:
    work, compared, baseline = evidence.work, evidence.compared_work, evidence.baseline
    if work is None:
        return
    metrics: dict[str, Metric] = {}
    price = work_verdicts.priced(compared, budget, found.metrics.get(WALL)) if compared else None
    if price and evidence.runs[0].environment.device != "meta":
        metrics[WORK] = price
    metrics |= work_verdicts.counts(work, compared, budget)
    found.metrics |= metrics
    found.notes += work_verdicts.remarks(work, compared, price)
    if baseline and not compared:
        found.notes.append("the baseline has no counts, so work is not gated; record it again")
    for name, metric in metrics.items():
        if metric.verdict != "ok":
            found.findings.append((metric.verdict, work_verdicts.describe(name, metric)))
    # Changed ops are exact, so no other process is needed to confirm them.
    exact = bool(compared and compared.changes.ops_changed)
    if any(m.verdict == "regressed" and (name != WORK or exact) for name, m in metrics.items()):
        found.settled = True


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
        if tolerance == 0 and evidence.is_new_part(name):
            found.findings.append(("regressed", f"{evidence.word(name)} is new (allowed +0%)"))
            return replace(metric, verdict="regressed", tolerance=tolerance, baseline=0.0)
        found.findings.append(
            ("not-compared", f"the baseline has no {evidence.word(name)}; record it again")
        )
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
        if verdict == "regressed" and evidence.may_be_the_plan(name, estimate):
            verdict = "inconclusive"
        # One process can show that a test is fine. Any other claim takes several.
        several = len(evidence.series(evidence.processes, name)) > 1
        found.settled &= verdict == "ok" or (several and verdict != "inconclusive")
    metric = replace(
        metric,
        verdict=verdict,
        tolerance=tolerance,
        detectable=rule.detectable(estimate, tolerance),
    )
    if verdict != "ok":
        found.findings.append((verdict, _change(name, metric, estimate, evidence)))
    return metric


def _change(name: str, metric: Metric, estimate: Estimate, evidence: Evidence) -> str:
    text, tolerance = describe_change(evidence.word(name), metric), metric.tolerance or 0
    if metric.verdict != "inconclusive":
        return text
    if estimate.change <= tolerance:
        text += ", but twice the tolerance cannot be ruled out"
        if estimate.hidden > estimate.error:
            return f"{text}: the baseline met a slower machine; record it again"
        return f"{text}; raise --spyre-runs" + ", here and when recording" * (not evidence.opposite)
    if evidence.may_be_the_plan(name, estimate):
        return (
            f"{text}, but each compile draws its own plan and this is one; record again and gate "
            "with several processes, or set LAYOUT_SOLVER=greedy"
        )
    if estimate.raw is not None and estimate.raw <= estimate.before * (1 + tolerance):
        raw = format_value(estimate.raw, metric.unit)
        return f"{text}, but only after allowing for a faster machine: it took {raw}; record again"
    if estimate.doubt > estimate.error:
        return f"{text}, {_BUSY}"
    return f"{text}, which cannot be told from the spread between processes; raise --spyre-runs"


def _plain(evidence: Evidence) -> Iterator[tuple[str, float | None, float | None]]:
    """Metrics that take a limit or are only reported: each name, value and baseline."""
    run, profile, baseline = evidence.runs[0], evidence.profile, evidence.baseline
    old = baseline.profile if baseline else None
    p95s = [
        statistics.median_low(one.p95 for one in series) if series else None
        for side in (evidence.processes, baseline.processes if baseline else ())
        for series in [evidence.series(side, WALL)]
    ]
    yield "p95", p95s[0], p95s[1]
    if run.items and (wall := evidence.value(WALL)):
        yield "throughput", run.items / wall * 1e3, None
    if run.first_call_ms is not None:
        yield "first_call", run.first_call_ms, None
        breaks = [
            len(side.compilation.graph_breaks) if side.compilation else 0
            for side in (run, baseline or run)
        ]
        yield "graph_breaks", breaks[0], breaks[1] if baseline else None
        before = sum(baseline.fallbacks.values()) if baseline else None
        yield "fallbacks", sum(run.fallbacks.values()), before
        yield "op_compile", run.op_compile_s, None
    if profile:
        yield "self_cpu", profile.self_cpu_ms, old.self_cpu_ms if old else None
        if run.device_source == "traced" and not profile.loss:
            yield "kernels", profile.kernels or 0, old.kernels if old else None
            yield "transfer", profile.transfer_ms, old.transfer_ms if old else None
            yield "memset", profile.memset_ms, old.memset_ms if old else None
            yield "pt_util", _pt_util(profile), _pt_util(old) if old else None


def _pt_util(profile: Profile) -> float | None:
    """Of all kernels that have one."""
    known = [entry for entry in profile.entries if entry.pt_util is not None]
    ms = sum(entry.self_ms for entry in known)
    return sum((entry.pt_util or 0) * entry.self_ms for entry in known) / ms if ms else None


def _limited(
    name: str, metric: Metric, limit: float, evidence: Evidence, found: Assessment
) -> Metric:
    """A limit is held against what the clock showed, whatever the machine's state."""
    value, is_floor = metric.raw or metric.value, definition(name).higher_is_better
    if value >= limit if is_floor else value <= limit:
        return replace(metric, limit=limit)
    verdict: Verdict = "over-budget"
    text = (
        f"{evidence.word(name)} {format_value(value, metric.unit)} is "
        f"{'under' if is_floor else 'over'} the limit of {format_value(limit, metric.unit)}"
    )
    if metric.unit in ("ms", "items/s") and metric.source != "traced":
        missed = limit / value if is_floor else value / limit
        explained = math.exp(min(process.queued for process in evidence.processes))
        if name == "p95":
            explained = value / min(run.unqueued_p95_ms or value for run in evidence.runs)
        if explained > missed:
            verdict, text = "inconclusive", f"{text}, {_BUSY}"
        plain = missed > THRESHOLDS.worst_disturbance * explained
        found.settled &= plain or len(evidence.runs) >= THRESHOLDS.looks[1]
    found.findings.append((verdict, text))
    return replace(metric, limit=limit, verdict=worst([verdict, metric.verdict]))
