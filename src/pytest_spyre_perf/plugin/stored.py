"""The trial that records baselines, or gates against them."""

import math
from dataclasses import replace
from typing import Any

from msgspec import structs

from ..baselines import keys
from ..errors import InputError
from ..files import NewerFormatError
from ..gate.budget import Budget
from ..gate.evidence import Evidence, same_canary
from ..gate.judge import Case, host_plainly_fine, judge, wants_more
from ..gate.recording import quiet_canary_ms
from ..gate.traffic import stored_probe_mb
from ..measure.sampling import GATE_S, RECORD_S, Goal
from ..measure.subject import Request, warmed_up
from ..model import Baseline, Environment, Reading, Run, Verdict
from ..runs.batch import quietest
from ..runs.protocol import Measured, Outcome, RunTest, streams_of
from .delivery import Finding
from .trial import Trial

_MOST_PROCESSES = 6
_IN_PLACE_S = (1.5, 3.0)
"""Quiet time for each further look at a suspect, where no other process can take one."""

Problems = list[tuple[Verdict, str]]


class Stored(Trial):
    """Measures here, and asks other processes while a verdict is open."""

    _in_place = False

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        station, meter = self.station, self.station.meter
        recording = station.settings.baseline_update and not budget.limits_only
        earlier = self._runs(self._earlier(), budget.name)
        meter.quiet_canary_ms = quietest(earlier, meter.quiet_canary_ms) or math.inf
        folder = self.folder / str(len(self.measured))
        with warmed_up(meter, request) as (subject,):
            baseline, _ = self._baseline(budget, subject.environment)
            goal = Goal(GATE_S)
            if recording:
                goal = Goal(RECORD_S, stream_mb=earlier[0].timings.stream_mb if earlier else None)
            if baseline and same_canary(baseline, subject.environment):
                goal = replace(
                    goal,
                    quiet_canary_ms=quiet_canary_ms(baseline.processes),
                    stream_mb=stored_probe_mb(baseline),
                )

            def fine(run: Run) -> bool:
                return host_plainly_fine(Evidence([run], baseline), budget)

            reading = subject.read(goal, folder, budget.parts, fine=None if recording else fine)
            for quiet_s in _IN_PLACE_S:
                more = wants_more(Evidence([reading.run, *earlier], baseline), budget)
                if not meter.agreed(more) or (station.can_ask_helpers and station.has_room):
                    break
                self._in_place = True
                reading = subject.read(replace(goal, quiet_s=quiet_s), folder, budget.parts)
        return subject.output(), reading

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        outcomes = self._earlier()
        found = [self._baseline(one.budget, one.reading.run.environment) for one in self.measured]
        if not why_not_passed:
            self._ask_helpers(outcomes, [baseline for baseline, _ in found])
        return [
            self._judge(one, outcomes, baseline, problems, why_not_passed)
            for one, (baseline, problems) in zip(self.measured, found, strict=True)
        ]

    def _ask_helpers(self, outcomes: list[Outcome], baselines: list[Baseline | None]) -> None:
        station = self.station
        if not station.can_ask_helpers or self._in_place or keys.unstable(self.test):
            return
        live = [
            (one, baseline)
            for one, baseline in zip(self.measured, baselines, strict=True)
            if one.reading.run.first_call_ms is not None
            and not (one.reading.run.error or one.reading.run.unfit)
        ]
        least = station.launch.runs if any(not one.budget.limits_only for one, _ in live) else 1
        for number in range((station.settings.runs or _MOST_PROCESSES) - 1 - len(outcomes)):
            undecided = any(wants_more(self._evidence(o, outcomes, b), o.budget) for o, b in live)
            if any(outcome.status != "passed" for outcome in outcomes):
                return
            if not undecided and 1 + len(outcomes) >= least:
                return
            station.stop_the_clock()
            quiet_ms = station.meter.quiet_canary_ms
            order = RunTest(
                self.test,
                quiet_canary_ms=quiet_ms if quiet_ms < math.inf else None,
                streams_mb=streams_of(self.measured),
            )
            with station.alone():
                station.launch.progress.update(f"confirming in process {len(outcomes) + 2}")
                outcomes.append(station.helpers.run(number, order, has_room=station.has_room))

    def _judge(
        self,
        one: Measured,
        outcomes: list[Outcome],
        baseline: Baseline | None,
        problems: Problems,
        why_not_passed: str | None,
    ) -> Finding:
        station, reading = self.station, one.reading
        recording = station.settings.baseline_update
        records = recording and not one.budget.limits_only
        evidence, notes = self._evidence(one, outcomes, baseline), []
        live = reading.run.first_call_ms is not None
        for outcome in outcomes if live and not why_not_passed else ():
            if outcome.status == "crashed":
                problems.append(("error", outcome.detail))
            elif trouble := _trouble(outcome, one.name):
                if records and not keys.unstable(self.test):
                    problems.append(("error", f"not recorded: {trouble}, or use --spyre-runs=1"))
                else:
                    notes.append(trouble)
        if records and why_not_passed:
            problems.append(("error", f"not recorded: {why_not_passed}"))
        if self._in_place and len(evidence.runs) == 1:
            why = "no other process could run beside this one"
            why = "--spyre-runs=1 allows no other process" if station.settings.runs == 1 else why
            notes.append(f"measured again in place, as {why}")
        result = judge(
            Case(
                self.test,
                one.budget,
                evidence,
                recording,
                problems,
                notes,
                station.commit,
                station.meter.quiet_canary_ms,
                reading.timeline,
                reading.telemetry,
            )
        )
        if why_not_passed:
            result = structs.replace(result, candidate=None)
            if result.verdict == "regressed" and live and not self._in_place:
                reason = f"{result.reason}; not confirmed, because {why_not_passed}"
                result = structs.replace(result, verdict="inconclusive", reason=reason)
        if keys.unstable(self.test):
            result = structs.replace(result, candidate=None)
        return Finding(result, reading, evidence)

    def _baseline(
        self, budget: Budget, environment: Environment
    ) -> tuple[Baseline | None, Problems]:
        """An update compares nothing, and replaces a damaged file but not a newer one."""
        station, recording = self.station, self.station.settings.baseline_update
        if budget.limits_only:
            return None, []
        station.note_environment(environment)
        if unstable := keys.unstable(self.test):
            return None, [("error" if recording else "not-compared", unstable)]
        try:
            found = station.store.find(self.test, budget.name, environment)
        except InputError as error:
            repairable = recording and not isinstance(error, NewerFormatError)
            return None, [] if repairable else [("error", str(error))]
        if recording or (isinstance(found, str) and not budget.compares):
            return None, []
        if isinstance(found, str):
            return None, [("not-compared", f"{found}; record one with --spyre-baseline-update")]
        return found, []

    def _earlier(self) -> list[Outcome]:
        prelude = self.station.launch.prelude
        return list(prelude.outcomes(self.test)) if prelude else []

    def _evidence(
        self, one: Measured, outcomes: list[Outcome], baseline: Baseline | None
    ) -> Evidence:
        run = one.reading.run
        others = self._runs(outcomes, one.name) if run.first_call_ms is not None else []
        alike = [
            other for other in others if not keys.differences(other.environment, run.environment)
        ]
        return Evidence([run, *alike], baseline)

    @staticmethod
    def _runs(outcomes: list[Outcome], name: str | None) -> list[Run]:
        return [one.reading.run for outcome in outcomes if (one := outcome.named(name))]


def _trouble(outcome: Outcome, name: str | None) -> str | None:
    if outcome.status == "passed" and outcome.named(name):
        return None
    words = {"passed": "did not make this measurement", "missing": "was not found"}
    detail = f" ({outcome.detail})" if outcome.detail else ""
    return (
        f"in an extra process the test {words.get(outcome.status, outcome.status)}{detail}; "
        "make it independent of other tests and processes"
    )
