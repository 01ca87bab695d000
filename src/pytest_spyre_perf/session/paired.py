"""This module turns what pairs of processes found, in head and base, into a case to judge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from ..gate.evidence import Evidence
from ..gate.findings import Finding
from ..gate.judge import Case
from ..gate.references import against
from ..gate.summary import summarised
from ..model import Baseline, Reading
from ..rules.thresholds import Thresholds
from ..workers.protocol import Measured, Pairing, TestOutcome, runs_named


def paired_evidence(
    pairing: Pairing, name: str | None, thresholds: Thresholds
) -> tuple[Evidence, Baseline | None]:
    """Return the head's runs of one measurement, and the base's in the form of a baseline."""
    new, old = runs_named(pairing.heads, name), runs_named(pairing.bases, name)
    old = [run for run in old if run.timings.metrics or run.work or not run.live]
    in_turns = len(old) == len(new) and all(run.took_turns for run in (*old, *new))
    opposite = [run.timings for run in old] if in_turns else []
    return Evidence(new, None, opposite, thresholds=thresholds), summarised(old) if old else None


def revision_case(
    test: str,
    one: Measured,
    attempts: Sequence[Pairing],
    touched: Mapping[str, str],
    thresholds: Thresholds,
) -> Case:
    """Build the case from the first attempt in which the base measured, or else the last."""
    attempts = [each for each in attempts if runs_named(each.heads, one.name)] or [
        Pairing([TestOutcome(test, "passed", measured=[one])], [TestOutcome(test, "missing")])
    ]
    pairing = next((each for each in attempts if is_compared(each, one.name)), attempts[-1])
    evidence, baseline = paired_evidence(pairing, one.name, thresholds)
    head, base = pairing.heads[-1], pairing.bases[-1]
    findings: Sequence[Finding] = []
    notes = [f"in an extra process the test {head.trouble()}"] if head.status != "passed" else []
    if baseline and is_compared(pairing, one.name):
        if head.file_digest == base.file_digest:
            # The test is the same, so it is the code under test that gave it other inputs.
            baseline = structs.replace(baseline, inputs=evidence.runs[0].inputs)
        evidence, findings = against(evidence, baseline)
        if pairing.last_resort:
            notes.append("the test is new, so its file was run against the base's code")
        elif base.test != test:
            notes.append(f"compared with {base.test}, as it was called in the base revision")
        if base.status != "passed":
            notes.append(f"in the base revision the test {base.trouble()}")
        if fault := runs_named(pairing.bases, one.name)[0].error:
            notes.append(f"in the base revision: {fault}")
    else:
        evidence, findings = replace(evidence, opposite=()), [_why_not_compared(pairing)]
    findings = findings if one.budget.compares else []
    return Case(test, one.budget, evidence, one.reading, False, findings, notes, touched)


def is_compared(pairing: Pairing, name: str | None) -> bool:
    """Say whether both made this measurement. A renamed test with other inputs does not count."""
    new, old = runs_named(pairing.heads, name), runs_named(pairing.bases, name)
    if not new or not old:
        return False
    head, base = pairing.heads[0], pairing.bases[0]
    renamed = head.test.partition("::")[2] != base.test.partition("::")[2]
    return not renamed or new[0].inputs == old[0].inputs


def base_reading(attempts: Sequence[Pairing], name: str | None) -> Reading | None:
    """Return the reading from the base's first process, which is the one that kept its trace."""
    ones = (each.bases[0].named(name) for each in attempts if is_compared(each, name))
    return next((one.reading for one in ones if one), None)


def _why_not_compared(pairing: Pairing) -> Finding:
    base = pairing.bases[-1]
    if pairing.last_resort:
        why = f"the test is new, and with the base's code it {base.trouble()}"
        return Finding("not-compared", why, "always", acceptable=True)
    said = f"in the base revision the test {base.trouble()}"
    if base.status in ("failed", "crashed", "interrupted"):
        return Finding(
            "error", f"{said}; if this change mends it, pass --spyre-accept", "never", True
        )
    remedy = "if it needs a build, give --spyre-base-setup, or else pass --spyre-accept for it"
    return Finding("not-compared", f"{said}; {remedy}", "outside CI", acceptable=True)
