"""The result of one measurement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..model import SLOW, Charts, Metric, Reading, Result, Verdict
from ..rules.metrics import DEVICE, WALL
from ..text.quantities import format_ms, format_value
from .assessment import assess, worst
from .budget import Budget
from .evidence import Evidence
from .explain.diagnosis import diagnose, structural_changes, upgrades
from .explain.rates import rates
from .explain.where import find_causes
from .findings import Assessment
from .recording import as_baseline, busy, clearest, sensitivity, too_loose, unfit_to_record

_NEVER_STEADY = "not steady"


@dataclass(frozen=True)
class Case:
    """Everything that a verdict depends on."""

    test: str
    """The id under which baselines are stored."""
    budget: Budget
    evidence: Evidence
    reading: Reading | None = None
    records: bool = False
    problems: Sequence[tuple[Verdict, str]] = ()
    """Found outside the timings: a missing or unreadable baseline, a crashed process."""
    notes: Sequence[str] = ()
    commit: str | None = None
    touched: Mapping[str, str] = field(default_factory=dict)
    """The text of each line that the change under review edited, by `file:line`."""


def undecided(evidence: Evidence, budget: Budget) -> bool:
    """Whether measuring again could change the verdict."""
    if not evidence.repeatable:
        return False
    if 2 * sum(run.steady for run in evidence.runs) == len(evidence.runs):
        return True  # The machine can drift under one process. Another breaks the tie.
    found = assess(comparable(evidence)[0], budget)
    return not found.settled and all(verdict != "error" for verdict, _ in found.findings)


def comparable(evidence: Evidence) -> tuple[Evidence, str | None]:
    """Drop a baseline that describes something else, and say why."""
    baseline, run = evidence.baseline, evidence.runs[0]
    why = None
    if baseline and baseline.inputs != run.inputs:
        now, before = (inputs or "no tensors" for inputs in (run.inputs, baseline.inputs))
        why = f"workload changed: the inputs are {now}, were {before}"
    elif baseline and baseline.device_source != run.device_source:
        now, before = (source or "absent" for source in (run.device_source, baseline.device_source))
        why = f"device time is {now} now, but {before} in the baseline"
    return (Evidence(evidence.runs), why) if why or run.unfit else (evidence, None)


def judge(case: Case) -> Result:
    """Decide, and explain. Whether the result fails its test is for the caller to say."""
    evidence, mismatch = comparable(case.evidence)
    run, baseline, profile = evidence.runs[0], evidence.baseline, evidence.profile
    records, reading = case.records, case.reading or Reading(run)
    found = assess(evidence, case.budget)
    findings = [*case.problems, *_faults(evidence, records)]
    if mismatch and case.budget.compares:
        findings.append(("not-compared", mismatch))
    host_only = bool(profile and profile.estimated_timestamps and run.live)
    for verdict, text in found.findings:
        if not records or verdict != "not-compared":
            findings.append((verdict, text))
        elif host_only:
            found.notes.append(f"only the host is recorded: {text}")
        else:  # A metric that was lost cannot be recorded either.
            findings.append(("error", text))
    verdict = worst([verdict for verdict, _ in findings])
    if records and verdict in ("ok", "inconclusive"):
        verdict = "recorded"
    reasons = list(dict.fromkeys(text for v, text in findings if v == verdict))
    metrics = _finished(found, baseline is not None, verdict)
    if verdict == "recorded":
        tolerances = {name: metric.tolerance for name, metric in metrics.items()}
        for name, caught in sensitivity(evidence, tolerances).items():
            metrics[name] = replace(metrics[name], detectable=caught)

    slow = verdict in SLOW
    causes = find_causes(evidence, metrics, case.touched) if slow else []
    fit = (
        _steady(evidence)
        and not any(r.error or r.unfit for r in evidence.runs)
        and verdict != "error"
        and not (run.environment.work_only and run.work is None)
    )
    lost = (
        run.device_source == "traced"
        and DEVICE not in run.timings.metrics
        and (profile.loss is not None and not host_only if profile else not run.too_large)
    )
    notes = [
        *(f"{v}: {text}" for v, text in findings if v != verdict and v != "improved"),
        *case.notes,
        *run.notes,
        *found.notes,
        *structural_changes(baseline, run, profile),
        *_remarks(case, evidence, metrics, verdict),
    ]
    return Result(
        case.test,
        case.budget.name,
        verdict,
        _reason(verdict, reasons, metrics, len(evidence.runs)),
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
        device=run.environment.device,
        telemetry=reading.telemetry,
        rates=rates(evidence),
        inputs=run.inputs,
        environment=run.environment,
        kernels=tuple(
            entry
            for entry in (profile.entries if profile and not profile.loss else ())
            if entry.kind == "kernel"
        ),
        charts=Charts(
            run.samples_ms,
            baseline.quantiles_ms if baseline else (),
            run.warmup_ms,
            reading.timeline,
        ),
        candidate=as_baseline(case.test, case.budget.name, evidence.runs, case.commit)
        if fit and not lost and not case.budget.limits_only and not unfit_to_record(evidence)
        else None,
    )


def _faults(evidence: Evidence, records: bool) -> list[tuple[Verdict, str]]:
    """What is wrong with the runs themselves."""
    runs = evidence.runs
    faults: list[tuple[Verdict, str]] = [("error", run.error) for run in runs if run.error]
    if unfit := runs[0].unfit:
        faults.append(("error" if records else "not-compared", unfit))
    if not _steady(evidence):
        drifting = next(run for run in runs if not run.steady)
        first, last = drifting.samples_ms[:1] or (0,), drifting.samples_ms[-1:] or (0,)
        remedy = "reset all state that grows in setup=, or raise --spyre-max-time"
        if last < first:
            remedy = "warm it up for longer with warmup=, or raise --spyre-max-time"
        text = (
            f"{_NEVER_STEADY}: a call went from {format_ms(first[0])} to {format_ms(last[0])} "
            f"and was still moving when sampling ended; {remedy}"
        )
        faults.append(("error" if records else "inconclusive", text))
    if other := next((run for run in runs if run.inputs != runs[0].inputs), None):
        both = f"{runs[0].inputs}; {other.inputs}"
        text = f"the inputs differ between processes ({both}); fix their shapes"
        faults.append(("error", text))
    if records and (why := unfit_to_record(evidence)):
        faults.append(("error", f"not recorded: {why}"))
    return faults


def _steady(evidence: Evidence) -> bool:
    return 2 * sum(run.steady for run in evidence.runs) > len(evidence.runs)


def _finished(found: Assessment, compared: bool, verdict: Verdict) -> dict[str, Metric]:
    """A metric with a tolerance and nothing to apply it to is not `ok`."""
    instead: Verdict = "recorded" if verdict == "recorded" else "not-compared"
    return {
        name: replace(metric, verdict=instead)
        if not compared and metric.tolerance is not None and metric.verdict == "ok"
        else metric
        for name, metric in found.metrics.items()
    }


def _reason(verdict: Verdict, reasons: list[str], metrics: dict[str, Metric], runs: int) -> str:
    if verdict == "improved":
        return f"{reasons[0]}; record it with --spyre-baseline-update to keep the gain"
    if verdict in ("regressed", "inconclusive") and len(reasons) > 1:
        # The table shows the rest. Kernel time is the most exact, so it leads.
        return next(
            (text for text in reasons if text.startswith(("device", _NEVER_STEADY))), reasons[0]
        )
    if reasons:
        return "; ".join(reasons)
    times = [(name, metrics[name]) for name in (WALL, DEVICE) if name in metrics]
    times = times or [(name, metrics[name]) for name in ("ops", "flops") if name in metrics]
    times = times or list(metrics.items())[:1]
    shown = ", ".join(f"{name} {format_value(m.value, m.unit)}" for name, m in times)
    return f"{shown} in {runs} process{'es' if runs > 1 else ''}"


def _remarks(
    case: Case, evidence: Evidence, metrics: dict[str, Metric], verdict: Verdict
) -> Iterator[str]:
    budget, baseline = case.budget, evidence.baseline
    if not budget.compares and all(limit is None for limit in budget.limits.values()):
        yield "no tolerance and no limit applies, so this is reported and cannot fail"
    if verdict == "recorded":
        yield from _on_recording(evidence, budget, metrics)
    elif verdict in SLOW and (queued := busy(evidence.processes)):
        yield queued
    if baseline and not evidence.opposite and (stale := busy(baseline.processes)):
        yield f"when the baseline was recorded {stale}; record again to gate tightly"
    few = len(baseline.processes if baseline else clearest(evidence.runs))
    matters = verdict == "recorded" or (baseline and verdict in SLOW)
    if few < 3 and matters and not evidence.opposite and evidence.runs[0].repeatable:
        yield (
            f"the baseline has {few} process{'es' if few > 1 else ''}, too few to show their "
            "spread, so a usual one is assumed; --spyre-runs=5 measures it"
        )
    if baseline and (compared := evidence.compared_work) and compared.changes.ops_changed:
        old, new = (side.environment.shown.get("torch") for side in (baseline, evidence.runs[0]))
        if old != new:
            yield f"the ops changed along with torch ({old} -> {new}), which may be the cause"
    if len(plans := {run.profile.plan for run in evidence.runs if run.profile} - {""}) > 1:
        yield f"its processes compiled {len(plans)} different plans; their spread counts"
    compiled = metrics.get("compile")
    if compiled and (compiled.limit is not None or compiled.tolerance is not None):
        yield f"the compile was {'cached' if evidence.cached else 'cold'}"


def _on_recording(evidence: Evidence, budget: Budget, metrics: dict[str, Metric]) -> Iterator[str]:
    if queued := busy(evidence.processes):
        yield f"{queued}, so this baseline may be too slow; record again when it is quiet"
    if dropped := len(evidence.runs) - len(clearest(evidence.runs)):
        yield f"{dropped} of {len(evidence.runs)} processes queued for a CPU, and are left out"
    caught = {name: metric.detectable for name, metric in metrics.items()}
    for name in too_loose(caught, budget):
        times = sorted(one.value for one in evidence.series(evidence.processes, name))
        cause = "it has one process;"
        if len(times) > 1:
            span = f"{format_ms(times[0])} to {format_ms(times[-1])}"
            cause = f"its processes took {span}; make them do the same work,"
        yield (
            f"this baseline only catches +{caught[name]:.0%} in {name} time, over twice the "
            f"tolerance: {cause} record on a quieter machine or with "
            f"--spyre-runs={2 * max(len(times), 3)}, or gate with --spyre-against"
        )
