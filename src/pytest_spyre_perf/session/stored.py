"""This module turns what is known of a test and its stored baselines into cases to judge."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..baselines import keys
from ..baselines.store import Store
from ..gate.evidence import Evidence
from ..gate.findings import Finding
from ..gate.judge import Case
from ..gate.references import against, against_stored
from ..model import Baseline, Environment, Verdict
from ..system.files import NewerFormatError
from ..text.errors import InputError
from ..workers.protocol import Measured, Pairing, TestOutcome, runs_named
from .baseline_code import does_the_same_work
from .edits import touched_since
from .paired import paired_evidence
from .settings import Settings

HOW_TO_DEBUG = "to debug the test in one process, run it with --spyre-runs=1 and no --spyre-against"


@dataclass
class Dossier:
    """A dossier gathers the evidence on one test, from this process and from those that confirm."""

    test: str
    settings: Settings
    store: Store
    others: list[TestOutcome]
    """`others` says how the test ended in other processes of the working tree."""
    measured: list[Measured] = field(default_factory=list)
    why_not_passed: str | None = None
    commits: dict[str | None, str] = field(default_factory=dict)
    """`commits` gives the commit with the baseline's code, for each measurement that has one."""
    pairings: dict[str, Pairing] = field(default_factory=dict)
    """`pairings` says for each commit how the test ended when it took turns with that commit."""
    notes: list[str] = field(default_factory=list)
    _looked_up: dict[str | None, Baseline | Finding | None] = field(default_factory=dict)

    def baseline(self, name: str | None, environment: Environment) -> Baseline | None:
        """Return the stored baseline of a measurement, if it has one that can be read."""
        found = self._look_up(name, environment)
        return found if isinstance(found, Baseline) else None

    def case(self, one: Measured) -> Case:
        """Gather everything that is known about one measurement so far."""
        run, budget = one.reading.run, one.budget
        records = self.settings.baseline_update and not budget.limits_only
        live = self._live(one)
        others = [*runs_named(self.others, one.name), *(live.runs if live else ())]
        alike = [
            o for o in others if run.live and not keys.differences(o.environment, run.environment)
        ]
        evidence = Evidence([run, *alike], live=live, thresholds=self.settings.thresholds)
        findings, notes = [], list(self.notes)
        found = None if budget.limits_only else self._look_up(one.name, run.environment)
        if isinstance(found, Finding):
            findings.append(found)
        elif not (records or budget.limits_only):
            evidence, more = against_stored(evidence, found)
            findings += more if budget.compares else []
        for trouble in self._troubles(one, records=records):
            if trouble.verdict == "error":
                findings.append(trouble)
            else:
                notes.append(trouble.reason)
        return Case(self.test, budget, evidence, one.reading, records, findings, notes)

    def with_edits(self, case: Case) -> Case:
        """Add the lines that were edited since the baseline, if its work has changed."""
        baseline, compared = case.evidence.baseline, case.evidence.compared_work
        if not (baseline and compared and compared.changes):
            return case
        file = self.store.path(self.test, case.budget.name, baseline.environment)
        touched = touched_since(baseline, file, case.evidence.runs[0], self.settings.root)
        return replace(case, touched=touched)

    def confirmed_against(self, one: Measured) -> str | None:
        """Return the commit that this took turns with, if that proved to be the baseline's code."""
        return self.commits[one.name] if self._live(one) else None

    def _live(self, one: Measured) -> Evidence | None:
        pairing = self.pairings.get(self.commits.get(one.name, ""))
        if pairing is None:
            return None
        stored = self.baseline(one.name, one.reading.run.environment)
        evidence, again = paired_evidence(pairing, one.name, self.settings.thresholds)
        if not (evidence.runs and stored and again and does_the_same_work(stored, again)):
            return None
        evidence, mismatch = against(evidence, again)
        return None if mismatch else evidence

    def _look_up(self, name: str | None, environment: Environment) -> Baseline | Finding | None:
        """Read a baseline once. An update may replace a damaged file, but no newer format."""
        recording = self.settings.baseline_update
        if name not in self._looked_up:
            found: Baseline | Finding | None = None
            try:
                if unstable := keys.unstable(self.test):
                    verdict: Verdict = "error" if recording else "not-compared"
                    found = Finding(verdict, unstable, "outside CI")
                else:
                    found = self.store.find(self.test, name, environment)
            except InputError as error:
                if not recording or isinstance(error, NewerFormatError):
                    found = Finding("error", str(error))
            self._looked_up[name] = found
        return self._looked_up[name]

    def _troubles(self, one: Measured, *, records: bool) -> Iterator[Finding]:
        """Yield what went wrong around the measurement. All but errors become notes."""
        if self.why_not_passed:
            if records:
                yield Finding("error", f"not recorded: {self.why_not_passed}")
            return
        heads = [head for pairing in self.pairings.values() for head in pairing.heads]
        for outcome in (*self.others, *heads) if one.reading.run.live else ():
            said = (
                f"in an extra process the test {outcome.trouble()}; make it independent of other "
                "tests and processes"
            )
            if outcome.status == "crashed":
                yield Finding("error", f"{outcome.detail}; {HOW_TO_DEBUG}")
            elif outcome.status == "passed" and outcome.named(one.name):
                continue
            elif records and not keys.unstable(self.test):
                yield Finding("error", f"not recorded: {said}, or use --spyre-runs=1")
            else:
                yield Finding("inconclusive", said)
