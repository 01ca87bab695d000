"""The rule for times: an estimate, a verdict, and whether that verdict is final."""

import math
import statistics

from msgspec.structs import replace

from ..baselines.figures import series_of
from ..model import Metric, Verdict
from ..rules.metrics import CPU, DEVICE, PART, TOKEN_TIMES, WALL, definition
from ..stats import verdict as rule
from ..stats.conditions import host_share
from ..stats.interval import Estimate
from ..text.quantities import format_value
from ..traces.parts import matching_kind
from .budget import Budget
from .estimates import estimate
from .evidence import Evidence
from .figures import describe_change
from .findings import Assessment

BUSY = "but the machine was busy enough to explain it; run again when it is quiet"
_RECORD = "record again with --spyre-baseline-update"


def assess_time(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> Metric | None:
    """Hold one time against its reference. It returns None where the time was not measured."""
    if (metric := _as_measured(name, evidence)) is None:
        return None
    tolerance, change = budget.tolerances.get(name), estimate(evidence, name)
    if change is None:
        return _without_reference(name, metric, evidence, budget, found)
    clear = tolerance is not None and _is_clear(name, change, tolerance, evidence)
    if evidence.live and (paired := estimate(evidence.live, name)):
        if not clear:
            evidence, change = evidence.live, paired
        elif name == WALL and paired.change <= (tolerance or 0) < change.change:
            found.notes.append(
                "the baseline's own code is now as slow as this, so the cause lies outside the "
                f"repository; look at the machine and its environment variables, or {_RECORD}"
            )
    metric = replace(
        metric,
        value=change.after,
        baseline=change.before,
        change=change.change,
        interval=(change.low, change.high),
    )
    if tolerance is None:
        return metric
    verdict = _verdict(name, change, tolerance, evidence, budget)
    # One process can show that a test is fine. Any other claim takes several, unless it is plain.
    several = len(series_of(evidence.processes, name)) > 1
    if verdict == "ok":
        final = several or not _is_near_the_tolerance(name, change, tolerance, evidence)
    else:
        final = clear or (several and verdict in ("regressed", "improved"))
    found.in_doubt |= not final
    found.decided |= final and verdict == "regressed"
    caught = rule.detectable(change, tolerance)
    metric = replace(metric, verdict=verdict, tolerance=tolerance, detectable=caught)
    if not _wall_has_said(name, verdict, found):
        found.add(verdict, _describe(name, metric, change, evidence))
    return metric


def more_runs(evidence: Evidence) -> str:
    """Return the remedy for a doubt that more processes could settle."""
    return f"run again with --spyre-runs={max(6, 2 * len(evidence.runs))}"


def _wall_has_said(name: str, verdict: Verdict, found: Assessment) -> bool:
    """CPU time usually moves with wall time, and the two then share one finding."""
    return name == CPU and WALL in found.metrics and found.metrics[WALL].verdict == verdict


def _as_measured(name: str, evidence: Evidence) -> Metric | None:
    if (value := evidence.value(name)) is None:
        return None
    known, run = definition(name), evidence.runs[0]
    source = run.device_source if name == DEVICE else None
    raw = value if evidence.on_host(name) or known.rule == "once" else None
    metric = Metric(value, known.unit, "ok", source=source, raw=raw)
    if name not in TOKEN_TIMES or run.environment.device == "imported":
        return metric
    series = series_of(evidence.processes, name)
    return replace(
        metric,
        p50=statistics.median_low(each.p50 for each in series),
        p95=statistics.median_low(each.p95 for each in series),
    )


def _without_reference(
    name: str, metric: Metric, evidence: Evidence, budget: Budget, found: Assessment
) -> Metric:
    tolerance, word = budget.tolerances.get(name), evidence.word(name)
    if tolerance is None or evidence.reference_for(name) is None:
        return replace(metric, tolerance=tolerance)
    if definition(name).rule == "once" and not budget.asks_for(name):
        return metric  # Code that has begun to compile shows in its first call and its plan.
    if tolerance == 0 and _is_new_part(name, evidence):
        found.add("regressed", f"{word} is new (allowed +0%)")
        return replace(metric, verdict="regressed", tolerance=tolerance, baseline=0.0)
    if not _wall_has_said(name, "not-compared", found):
        found.add("not-compared", f"the baseline has no {word}; {_RECORD}")
    return replace(metric, verdict="not-compared", tolerance=tolerance)


def _is_clear(name: str, change: Estimate, tolerance: float, evidence: Evidence) -> bool:
    """Say whether the change is too large for a baseline's age or one wild process to explain."""
    margin, thresholds = math.log1p(tolerance), evidence.thresholds
    traced = name == DEVICE and not evidence.on_host(name)
    if evidence.stored and evidence.baseline and not traced:
        share = host_share(evidence.baseline.processes, name) if evidence.on_host(name) else 1
        margin += thresholds.ageing * share
    if len(evidence.runs) == 1:
        margin += math.log(thresholds.worst_disturbance)
    # A first call also pays for what earlier tests would have paid, however long that is.
    return definition(name).rule != "once" and rule.clears(change, margin)


def _is_near_the_tolerance(
    name: str, change: Estimate, tolerance: float, evidence: Evidence
) -> bool:
    """One lucky process against a stored time could hide a slowdown of twice the tolerance."""
    if not (name == WALL and evidence.stored and evidence.baseline):
        return False
    follows_the_host = host_share(evidence.baseline.processes, name) > 0.5
    return follows_the_host and change.change > evidence.thresholds.first_look * tolerance


def _verdict(
    name: str, change: Estimate, tolerance: float, evidence: Evidence, budget: Budget
) -> Verdict:
    known, growth = definition(name), change.after - change.before
    if name in (CPU, DEVICE) and evidence.on_host(name):
        if abs(growth) < evidence.thresholds.negligible * (evidence.value(WALL) or 0):
            return "ok"
    elif known.rule == "once" and not budget.asks_for(name):
        if change.change <= tolerance or growth < known.least_growth:
            return "ok"
        if _fewer_tests_ran_first(evidence):
            return "inconclusive"
    verdict = rule.decide(change, tolerance)
    if verdict == "regressed" and _may_be_the_plan(name, change, evidence):
        return "suspect"
    return verdict


def _fewer_tests_ran_first(evidence: Evidence) -> bool:
    """With fewer tests before it, a test can pay start-up costs that another used to pay."""
    if not (evidence.stored and evidence.baseline):
        return False
    now = max(process.earlier_tests for process in evidence.processes)
    return now < min(process.earlier_tests for process in evidence.baseline.processes)


def _may_be_the_plan(name: str, change: Estimate, evidence: Evidence) -> bool:
    """Say whether one unlucky compile could explain the change, on a compiler whose plans vary."""
    known = sum(p.own_plan for p in evidence.baseline.processes) if evidence.baseline else 0
    if not evidence.runs[0].environment.plans_vary or len(evidence.runs) > 1 or known >= 3:
        return False
    device, added_ms = estimate(evidence, DEVICE), change.after - change.before
    on_card = device is not None and device.after - device.before > added_ms / 2
    timed = name in (WALL, DEVICE) or name.startswith(PART)
    return timed and on_card and 1 + change.change < evidence.thresholds.worst_disturbance


def _is_new_part(name: str, evidence: Evidence) -> bool:
    """Say whether the baseline's op table is whole, and has nothing that the part names."""
    old, new = evidence.baseline and evidence.baseline.profile, evidence.profile
    if not (name.startswith(PART) and old and new):
        return False
    pattern = name.removeprefix(PART)
    return not matching_kind(old, pattern) and matching_kind(new, pattern) not in (
        old.trimmed or ()
    )


def _describe(name: str, metric: Metric, change: Estimate, evidence: Evidence) -> str:
    text = describe_change(evidence.word(name), metric)
    if metric.verdict not in ("suspect", "inconclusive"):
        return text
    more = more_runs(evidence)
    if change.change <= (metric.tolerance or 0):
        text += f", but the noise could hide a slowdown of {2 * (metric.tolerance or 0):+.0%}"
        if change.hidden > change.error and evidence.stored:
            return f"{text}, because the machine was slower for the baseline; {_RECORD}"
        return f"{text}; {more}"
    if metric.verdict == "inconclusive":
        return (
            f"{text}, but fewer tests ran before it than in the recording, so it may have paid "
            "their start-up costs; run the same tests as were recorded"
        )
    if _may_be_the_plan(name, change, evidence):
        return (
            f"{text}, but this compiler's plans vary, and only one was measured; set "
            "SPYRE_NUM_CPUS=1 to make plans repeat, or run again with --spyre-runs=3"
        )
    if change.raw is not None and change.raw <= change.before * (1 + (metric.tolerance or 0)):
        raw = format_value(change.raw, metric.unit)
        return f"{text}: it took only {raw}, but the machine is faster than it was; {_RECORD}"
    if change.doubt > change.error:
        return f"{text}, {BUSY}"
    return f"{text}, but its times vary too much to be sure; {more}"
