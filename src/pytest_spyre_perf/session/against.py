"""Measurements under --spyre-against. Both revisions were measured before this process began."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..gate.budget import Budget
from ..gate.judge import Case, judge
from ..measure.request import Request
from ..model import Reading, Verdict
from ..workers.protocol import Measured, Outcome
from .measurements import Finding, Measurements
from .revisions import paired_evidence


class AgainstRevision(Measurements):
    """Here each workload is called once, for the test's assertions."""

    _missed: tuple[str | None, ...] = ()

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        heads = self.session.earlier.outcomes(self.test)
        first = heads[0].named(budget.name) if heads else None
        output = request.call_once()
        if first is None:
            self._missed = (*self._missed, budget.name)
        return output, first.reading if first else None

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        earlier = self.session.earlier
        heads, bases = earlier.outcomes(self.test), earlier.base.get(self.test, [])
        unseen = "was not seen to be a performance test; take spyre_profile as an argument"
        why = heads[-1].trouble() if heads else unseen
        missed = f"in the working tree's extra process the test {why}"
        return [self.error(name, missed) for name in self._missed] + [
            judge_pair(self.test, one, heads, bases, earlier.touched, self.session.commit)
            for one in self.measured
        ]


def judge_pair(
    test: str,
    one: Measured,
    heads: Sequence[Outcome],
    bases: Sequence[Outcome],
    touched: Mapping[str, str],
    commit: str | None = None,
) -> Finding:
    """One measurement of the head, against the base's."""
    if not (heads and heads[0].named(one.name)):
        heads = [Outcome(test, "passed", measured=[one])]
    found = paired_evidence(heads, bases, one.name)
    problems: list[tuple[Verdict, str]] = []
    notes = []
    last = bases[-1] if bases else Outcome(test, "missing")
    broken = last.status in ("failed", "crashed", "interrupted")
    if broken and (found.baseline or not one.budget.compares):
        notes.append(f"in the base revision the test {last.trouble()}")
    elif broken:
        remedy = "if this change mends it, pass --spyre-accept for it"
        problems.append(("error", f"in the base revision the test {last.trouble()}; {remedy}"))
    elif found.baseline is None and one.budget.compares:
        why = "skips it" if last.status == "skipped" else "does not have it"
        problems.append(("not-compared", f"new measurement: the base revision {why}"))
    if heads[-1].status != "passed":
        notes.append(f"in an extra process the test {heads[-1].trouble()}")
    old = bases[0].named(one.name) if bases else None
    if old and (fault := old.reading.run.error):
        notes.append(f"in the base revision: {fault}")
    reading = one.reading
    result = judge(Case(test, one.budget, found, reading, False, problems, notes, commit, touched))
    reshaped = found.baseline is None or found.baseline.inputs != reading.run.inputs
    return Finding(
        result,
        reading,
        found,
        base_trace=old.reading.trace if old else None,
        excused=result.verdict == "not-compared" and reshaped and not reading.run.unfit,
        acceptable=broken and not reading.run.error,
    )
