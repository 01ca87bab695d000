"""This module makes the result of one measurement, whatever kind of reference it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from ..model import SLOW, Baseline, Charts, Entry, Metric, PlanResult, Reading, Result, Run, Verdict
from ..rules.metrics import DEVICE, WALL
from ..text.quantities import format_ms, format_value
from . import recording
from .assessment import assess
from .budget import Budget
from .evidence import Evidence
from .explain.diagnosis import diagnose, new_versions, structural_changes, upgrades
from .explain.rates import rates
from .explain.steps import plan_change
from .explain.where import find_causes
from .findings import Assessment, Excuse, Finding, worst
from .summary import for_storing, summarised

_NEVER_STEADY = "not steady"


@dataclass(frozen=True)
class Case:
    """This record holds everything that a verdict depends on."""

    test: str
    """`test` is the id under which baselines are stored."""
    budget: Budget
    evidence: Evidence
    reading: Reading | None = None
    records: bool = False
    findings: Sequence[Finding] = ()
    """These findings come from outside the figures, as from an unreadable baseline or a crash."""
    notes: Sequence[str] = ()
    touched: Mapping[str, str] = field(default_factory=dict)
    """`touched` holds the text of each line that the change under review edited, by `file:line`."""


@dataclass(frozen=True)
class Judgement:
    """A judgement is a result, with what decides whether it fails and what its artifacts come
    from."""

    result: Result
    case: Case | None = None
    excuse: Excuse = "never"
    acceptable: bool = False
    """`acceptable` says whether --spyre-accept waives the result although it is no slowdown."""


def is_open(case: Case) -> bool:
    """Say whether measuring again could change the outcome."""
    evidence = case.evidence
    if not evidence.repeatable or any(each.verdict == "error" for each in case.findings):
        return False
    found = assess(evidence, case.budget)
    if found.decided:
        return False
    # The machine can drift under one process, so it takes a majority of three to say so.
    drifting = sum(bool(run.drift) for run in evidence.runs)
    if drifting and (len(evidence.runs) < 3 or 2 * drifting == len(evidence.runs)):
        return True
    if case.records and not recording.unfit_to_record(evidence):
        return found.in_doubt or bool(recording.too_loose(evidence, case.budget))
    return found.in_doubt


def judge(case: Case) -> Judgement:
    """Decide, and explain. Whether the result fails its test is for the caller to say."""
    evidence, found = case.evidence, assess(case.evidence, case.budget)
    run, baseline, profile = evidence.runs[0], evidence.baseline, evidence.profile
    reading = case.reading or Reading(run)
    findings = [*case.findings, *_faults(case), *_for_the_role(case, found)]
    verdict = worst(each.verdict for each in findings)
    if case.records and verdict in ("ok", "inconclusive"):
        verdict = "recorded"
    deciding = [each for each in findings if each.verdict == verdict]
    metrics = _finished(case, found, verdict)
    slow = verdict in SLOW
    causes = find_causes(evidence, metrics, case.touched) if slow else []
    calls = sum(p.metrics[WALL].count for p in evidence.processes if run.live and WALL in p.metrics)
    # Sampling stops once a test has regressed, so the doubt that is left then says nothing.
    untold = {verdict, "improved", *(("suspect", "inconclusive") if verdict == "regressed" else ())}
    notes = [
        *(f"{each.verdict}: {each.reason}" for each in findings if each.verdict not in untold),
        *case.notes,
        *run.notes,
        *found.notes,
        *structural_changes(baseline, run, profile),
        *_remarks(case, verdict),
    ]
    plan, compared = evidence.work.plan if evidence.work else None, evidence.compared_work
    plan_changed = compared is not None and compared.plan_changed
    reason = _reason(verdict, deciding, metrics, calls, len(evidence.runs))
    versions = new_versions(baseline.environment, run.environment) if baseline else []
    if slow and versions and compared and not (plan_changed or compared.changes):
        reason = f"{reason}, with the same work as before the upgrade ({', '.join(versions)})"
    result = Result(
        case.test,
        case.budget.name,
        verdict,
        reason,
        metrics,
        tuple(causes),
        tuple(dict.fromkeys(notes)),
        artifacts=(),
        failed=False,
        diagnosis=tuple(
            diagnose(run, profile, baseline, metrics, causes, reading.telemetry) if slow else ()
        ),
        changed=tuple(upgrades(baseline.environment, run.environment) if baseline else ()),
        processes=len(evidence.runs),
        calls=calls,
        device=run.environment.device,
        telemetry=reading.telemetry,
        rates=rates(evidence),
        inputs=run.inputs,
        environment=run.environment,
        kernels=_kernels(evidence),
        charts=Charts(
            run.samples_ms,
            baseline.quantiles_ms if baseline and not evidence.other_machine else (),
            run.warmup_ms,
            reading.timeline,
        ),
        candidate=_candidate(case) if verdict != "error" else None,
        plan=PlanResult(plan.digest, plan_changed) if plan else None,
        plan_change=plan_change(compared, metrics) if compared and plan_changed else None,
        same_work=compared is not None
        and not (plan_changed or compared.changes or compared.back_end_input_changed),
    )
    excuses = [each.excuse for each in deciding]
    excuse = min(excuses, key=get_args(Excuse).index) if excuses else "never"
    acceptable = bool(deciding) and all(each.acceptable for each in deciding)
    return Judgement(result, case, excuse, acceptable)


def _kernels(evidence: Evidence) -> tuple[Entry, ...]:
    """Return the traced kernels, each beside the time that Spyre's compiler predicted for it."""
    profile, predicted = evidence.profile, defaultdict[str, float](float)
    for op in evidence.work.ops if evidence.work else ():
        if op.step == "bundle":
            predicted[op.name] += op.predicted_ms
    return tuple(
        replace(entry, predicted_ms=predicted[entry.name] or None)
        for entry in (profile.entries if profile and not profile.loss else ())
        if entry.kind == "kernel"
    )


def _faults(case: Case) -> Iterator[Finding]:
    """Yield what is wrong with the runs themselves."""
    evidence, runs = case.evidence, case.evidence.runs
    yield from (Finding("error", run.error) for run in runs if run.error)
    if unfit := runs[0].unfit:
        yield Finding("error" if case.records else "not-compared", unfit, "outside CI")
    if drifting := _drifting(evidence):
        first, last = drifting.samples_ms[:1] or (0,), drifting.samples_ms[-1:] or (0,)
        verdict: Verdict = "suspect" if drifting.drift > 0 else "inconclusive"
        remedy = "warm it up for longer with warmup="
        if drifting.drift > 0:
            remedy = "reset all state that grows in setup="
        yield Finding(
            "error" if case.records else verdict,
            f"{_NEVER_STEADY}: a call went from {format_ms(first[0])} to {format_ms(last[0])} "
            f"and was still moving when sampling ended; {remedy}, or raise --spyre-max-time",
        )
    if other := next((run for run in runs if run.inputs != runs[0].inputs), None):
        both = f"{runs[0].inputs}; {other.inputs}"
        yield Finding("error", f"the inputs differ between processes ({both}); fix their shapes")
    if case.records and (why := recording.unfit_to_record(evidence)):
        yield Finding("error", f"not recorded: {why}")


def _drifting(evidence: Evidence) -> Run | None:
    """Return a run that never became steady, if at least half of them did not."""
    runs = [run for run in evidence.runs if run.drift]
    return runs[0] if 2 * len(runs) >= len(evidence.runs) else None


def _for_the_role(case: Case, found: Assessment) -> Iterator[Finding]:
    """A metric that was lost cannot be recorded either."""
    for each in found.findings:
        if not case.records or each.verdict != "not-compared":
            yield each
        elif _only_the_host_is_timed(case.evidence):
            found.notes.append(f"only the host is recorded: {each.reason}")
        else:
            yield Finding("error", each.reason)


def _only_the_host_is_timed(evidence: Evidence) -> bool:
    profile = evidence.profile
    return bool(profile and profile.estimated_timestamps and evidence.runs[0].live)


def _candidate(case: Case) -> Baseline | None:
    """Return the measurement as a baseline, where it is fit to be one."""
    evidence = case.evidence
    run, profile = evidence.runs[0], evidence.profile
    untimed = not run.environment.timed
    lost = run.device_source == "traced" and DEVICE not in run.timings.metrics
    if profile:
        lost &= profile.loss is not None and not _only_the_host_is_timed(evidence)
    if (
        case.budget.limits_only
        or (lost and not run.too_large)
        or (untimed and run.work is None)
        or any(each.error or each.unfit for each in evidence.runs)
        or _drifting(evidence)
        or recording.unfit_to_record(evidence)
    ):
        return None
    clear = summarised(recording.clearest(evidence))
    whole = replace(evidence.now, processes=clear.processes, quantiles_ms=clear.quantiles_ms)
    return replace(for_storing(whole), test=case.test, name=case.budget.name)


def _finished(case: Case, found: Assessment, verdict: Verdict) -> dict[str, Metric]:
    """A metric with a tolerance and nothing to apply it to is not `ok`."""
    instead: Verdict = "recorded" if verdict == "recorded" else "not-compared"
    metrics = {
        name: replace(metric, verdict=instead)
        if metric.baseline is None and metric.tolerance is not None and metric.verdict == "ok"
        else metric
        for name, metric in found.metrics.items()
    }
    if verdict == "recorded":
        tolerances = {name: metric.tolerance for name, metric in metrics.items()}
        for name, caught in recording.sensitivity(case.evidence, tolerances).items():
            metrics[name] = replace(metrics[name], detectable=caught)
    return metrics


def _reason(
    verdict: Verdict, deciding: Sequence[Finding], metrics: dict[str, Metric], calls: int, runs: int
) -> str:
    reasons = list(dict.fromkeys(each.reason for each in deciding))
    if verdict == "improved":
        return f"{reasons[0]}; record it with --spyre-baseline-update to keep the gain"
    if verdict in ("regressed", "suspect", "inconclusive"):
        # The table shows the rest. Kernel time is the most exact, so it leads.
        leading = (
            text for text in reasons if text.startswith(("device", "predicted", _NEVER_STEADY))
        )
        return next(leading, reasons[0])
    if reasons:
        return "; ".join(reasons)
    times = [(name, metrics[name]) for name in (WALL, DEVICE) if name in metrics]
    times = times or [(name, metrics[name]) for name in ("ops", "flops") if name in metrics]
    times = times or list(metrics.items())[:1]
    shown = ", ".join(
        f"{'predicted ' if m.source == 'predicted' else ''}{name} {format_value(m.value, m.unit)}"
        for name, m in times
    )
    seen = f" over {calls:,} calls" if calls else ""
    return f"{shown}{seen} in {runs} process{'es' if runs > 1 else ''}"


def _remarks(case: Case, verdict: Verdict) -> Iterator[str]:
    evidence, budget, baseline = case.evidence, case.budget, case.evidence.baseline
    if not budget.compares and all(limit is None for limit in budget.limits.values()):
        yield "no tolerance and no limit applies, so this is reported and cannot fail"
    if verdict == "recorded":
        yield from recording.remarks(evidence, budget)
    elif verdict in SLOW and (queued := recording.busy(evidence.processes, evidence.thresholds)):
        yield queued
    stale = baseline and evidence.stored and recording.busy(baseline.processes, evidence.thresholds)
    if stale:
        yield f"when the baseline was recorded {stale}; record again to gate tightly"
    if baseline and (compared := evidence.compared_work) and compared.changes.ops_changed:
        old, new = (side.environment.shown.get("torch") for side in (baseline, evidence.now))
        if old != new:
            yield f"the ops changed along with torch ({old} -> {new}), which may be the cause"
    if len(plans := {run.profile.plan for run in evidence.runs if run.profile} - {""}) > 1:
        yield f"its processes compiled {len(plans)} different plans; their spread counts"
