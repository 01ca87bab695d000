"""Measurements that are recorded as baselines, or gated against them."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ..baselines import keys
from ..gate.budget import Budget
from ..gate.evidence import Evidence
from ..gate.judge import Case, judge, undecided
from ..gate.recording import needs_more_processes
from ..gate.work.difference import difference
from ..measure.benchmark import warmed_up
from ..measure.request import Request
from ..model import Baseline, Environment, Reading, Run, Verdict
from ..rules.thresholds import THRESHOLDS
from ..system.files import NewerFormatError
from ..text.errors import InputError
from ..workers.protocol import Measured, Outcome, runs_named
from .loop import Known, gather
from .measurements import Finding, Measurements

Problems = list[tuple[Verdict, str]]


class AgainstStored(Measurements):
    """Measures here, and asks helpers while a verdict is open. Without any, it measures again."""

    _in_place = False

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        session, folder = self.session, self._next_folder()
        earlier = session.earlier.outcomes(self.test)
        recording = session.settings.baseline_update
        with warmed_up(session.instruments, request) as (benchmark,):
            baseline, _ = self._baseline(budget, benchmark.environment)
            work, known = benchmark.counting.count(), baseline and baseline.work
            changed = bool(work and known and difference(known, work))
            benchmark.counting.price(
                benchmark.call_ms, wanted=changed or not (known or budget.limits_only)
            )
            readings: list[Reading] = []

            def sample(_: Sequence[str]) -> dict[str, Known]:
                first_s = THRESHOLDS.sampling_s if recording else THRESHOLDS.first_sampling_s
                seconds = THRESHOLDS.in_place_s if readings else first_s
                readings.append(benchmark.read(seconds, folder, budget.parts))
                evidence = _evidence(readings[-1].run, budget.name, earlier, baseline)
                return {self.test: Known(len(readings), undecided=undecided(evidence, budget))}

            alone = not (session.can_ask_helpers() and session.has_room())
            looks = THRESHOLDS.in_place_looks if alone else (1,)
            gather(sample([self.test]), sample, looks, session.instruments.agreed)
        self._in_place |= len(readings) > 1
        return benchmark.output(), readings[-1]

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        outcomes = self.session.earlier.outcomes(self.test)
        found = [self._baseline(one.budget, one.reading.run.environment) for one in self.measured]
        can_ask = self.session.can_ask_helpers() and not self._in_place
        if can_ask and not why_not_passed and not keys.unstable(self.test):
            self._ask_helpers(outcomes, [baseline for baseline, _ in found])
        return [
            self._judge(one, outcomes, baseline, problems, why_not_passed)
            for one, (baseline, problems) in zip(self.measured, found, strict=True)
        ]

    def _ask_helpers(self, outcomes: list[Outcome], baselines: list[Baseline | None]) -> None:
        session, settings = self.session, self.session.settings
        usual = THRESHOLDS.recorded if settings.baseline_update else THRESHOLDS.looks
        looks = (settings.runs,) if settings.runs else usual

        def known() -> dict[str, Known]:
            found = [
                (_evidence(one.reading.run, one.name, outcomes, baseline), one.budget)
                for one, baseline in zip(self.measured, baselines, strict=True)
                if all(outcome.status == "passed" for outcome in outcomes)
            ]
            compared = any(each.repeatable and not budget.limits_only for each, budget in found)
            still_open = any(undecided(*each) for each in found)
            rounds = 1 + len(outcomes)
            if settings.baseline_update and rounds in looks[:-1]:
                still_open |= any(needs_more_processes(*each) for each in found)
            return {self.test: Known(rounds, compared, still_open)}

        def ask(_: Sequence[str]) -> dict[str, Known]:
            assert session.helpers is not None
            helpers = session.helpers()
            with session.alone():
                session.progress.update(f"confirming in process {len(outcomes) + 2}")
                outcomes.append(helpers.run(len(outcomes), self.test, has_room=session.has_room()))
            return known()

        gather(known(), ask, looks)

    def _judge(
        self,
        one: Measured,
        outcomes: list[Outcome],
        baseline: Baseline | None,
        problems: Problems,
        why_not_passed: str | None,
    ) -> Finding:
        settings, reading = self.session.settings, one.reading
        records = settings.baseline_update and not one.budget.limits_only
        evidence, notes = _evidence(reading.run, one.name, outcomes, baseline), []
        for outcome in outcomes if reading.run.live and not why_not_passed else ():
            trouble = (
                f"in an extra process the test {outcome.trouble()}; make it independent of other "
                "tests and processes"
            )
            if outcome.status == "crashed":
                problems.append(("error", outcome.detail))
            elif outcome.status == "passed" and outcome.named(one.name):
                continue
            elif records and not keys.unstable(self.test):
                problems.append(("error", f"not recorded: {trouble}, or use --spyre-runs=1"))
            else:
                notes.append(trouble)
        if records and why_not_passed:
            problems.append(("error", f"not recorded: {why_not_passed}"))
        if self._in_place and len(evidence.runs) == 1:
            why = "no other process could run beside this one"
            why = "--spyre-runs=1 allows no other process" if settings.runs == 1 else why
            notes.append(f"measured again in place, as {why}")
        commit = self.session.commit
        result = judge(
            Case(self.test, one.budget, evidence, reading, records, problems, notes, commit)
        )
        unconfirmed = why_not_passed and reading.run.live and not self._in_place
        if unconfirmed and result.verdict in ("regressed", "improved"):
            reason = f"{result.reason}; not confirmed, because {why_not_passed}"
            result = replace(result, verdict="inconclusive", reason=reason)
        if why_not_passed or keys.unstable(self.test):
            result = replace(result, candidate=None)
        return Finding(result, reading, evidence)

    def _baseline(
        self, budget: Budget, environment: Environment
    ) -> tuple[Baseline | None, Problems]:
        """An update compares nothing, and replaces a damaged file but not a newer one."""
        session, recording = self.session, self.session.settings.baseline_update
        if budget.limits_only:
            return None, []
        session.folders_used.add(keys.folder(environment))
        if unstable := keys.unstable(self.test):
            return None, [("error" if recording else "not-compared", unstable)]
        try:
            found = session.store.find(self.test, budget.name, environment)
        except InputError as error:
            repairable = recording and not isinstance(error, NewerFormatError)
            return None, [] if repairable else [("error", str(error))]
        if recording or (isinstance(found, str) and not budget.compares):
            return None, []
        if isinstance(found, str):
            return None, [("not-compared", f"{found}; record one with --spyre-baseline-update")]
        return found, []


def _evidence(
    run: Run, name: str | None, outcomes: list[Outcome], baseline: Baseline | None
) -> Evidence:
    others = runs_named(outcomes, name) if run.live else []
    alike = [other for other in others if not keys.differences(other.environment, run.environment)]
    return Evidence([run, *alike], baseline)
