"""Whether a reference describes the same thing as a measurement, and how far it compares."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..baselines import keys, legacy
from ..model import Baseline, Run
from .evidence import Evidence
from .findings import Finding
from .work.difference import alike, difference

_RECORD = "record one with --spyre-baseline-update"
_OPTIONS = {
    "timed": "with no --spyre-work-only or --spyre-compile-only",
    "work": "with --spyre-work-only",
    "compile": "with --spyre-compile-only",
}


def against_stored(
    evidence: Evidence, baseline: Baseline | None
) -> tuple[Evidence, Sequence[Finding]]:
    """Add a stored baseline to the evidence, as far as it applies, and say where it does not."""
    run = evidence.runs[0]
    if baseline is None:
        return evidence, [Finding("not-compared", f"no baseline; {_RECORD}", "outside CI")]
    if why := legacy.outdated(baseline):
        return evidence, [Finding("not-compared", why)]
    baseline, findings = legacy.comparable_part(baseline), []
    if unlike := keys.differences(baseline.environment, run.environment):
        why = f"no baseline for this machine and configuration: {'; '.join(unlike)}; {_RECORD}"
        modes = [side.environment.settings.get("mode", "timed") for side in (baseline, run)]
        if modes[0] != modes[1] and modes[0] in _OPTIONS:
            why = f"its baseline was recorded {_OPTIONS[modes[0]]}; run that way, or {_RECORD}"
        findings = [Finding("not-compared", why, "outside CI")]
        if not (run.live and keys.differ_only_in_speed(baseline.environment, run.environment)):
            return evidence, findings
    evidence = replace(evidence, stored=True, other_machine=bool(unlike))
    evidence, more = against(evidence, baseline)
    return evidence, [*more, *findings]


def against(evidence: Evidence, baseline: Baseline) -> tuple[Evidence, Sequence[Finding]]:
    """Add any reference to the evidence, unless it describes another workload."""
    run = evidence.runs[0]
    if why := _mismatch(run, baseline, other_machine=evidence.other_machine):
        return replace(evidence, opposite=()), [Finding("not-compared", why, acceptable=True)]
    return evidence if run.unfit else replace(evidence, baseline=baseline), []


def _mismatch(run: Run, baseline: Baseline, *, other_machine: bool) -> str | None:
    if not _same_tensors(baseline.inputs, run.inputs):
        now, before = (inputs or "no tensors" for inputs in (run.inputs, baseline.inputs))
        return f"workload changed: the inputs are {now}, were {before}"
    for name, now in run.captured.items():
        before = baseline.captured.get(name, now)
        # Where the ops are the same, the tensor that changed is not one that the call works on.
        if before != now and _ops_changed(baseline, run):
            return f"workload changed: {name.partition('#')[0]} has {now}, and had {before}"
    if baseline.device_source != run.device_source and not other_machine:
        now, before = (source or "absent" for source in (run.device_source, baseline.device_source))
        return f"device time is {now} now, but {before} in the baseline"
    return None


def _ops_changed(baseline: Baseline, run: Run) -> bool:
    if not (baseline.work and run.work):
        return False
    return difference(*alike(baseline.work, run.work)).ops_changed


def _same_tensors(one: str, other: str) -> bool:
    """Passing a tensor by keyword changes its place in the description, and not the workload."""
    keywords = [re.findall(r"(\w+)=", each) for each in (one, other)]
    return one == other or (keywords[0] != keywords[1] and _shapes(one) == _shapes(other))


def _shapes(inputs: str) -> Counter[str]:
    shapes: Counter[str] = Counter()
    for shape, count in re.findall(r"(?:\w+=)?(\S+?)(?: x(\d+))?(?:, |$)", inputs):
        shapes[shape] += int(count or 1)
    return shapes
