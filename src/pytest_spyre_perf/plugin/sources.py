"""Trials that use no stored baseline: unmeasured, in a child, or against a revision."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import pytest
import torch
from msgspec.structs import replace

from ..gate.budget import Budget
from ..gate.judge import Case, judge
from ..measure.sampling import GATE_S, RECORD_S, Goal
from ..measure.subject import Request, warmed_up
from ..measure.workload import refuse_lazy
from ..model import Reading, Result, Run, Verdict
from ..runs.against import evidence
from ..runs.protocol import Measured, Outcome
from ..stats.interval import Estimate
from ..traces.calls import Between
from .delivery import Finding
from .launch import Launch
from .stored import Stored
from .trial import Trial


def trial_class(launch: Launch) -> type[Trial]:
    """The kind of trial that this process holds."""
    if launch.is_child:
        return InChild
    if launch.settings.disable:
        return Unmeasured
    return Against if launch.settings.against else Stored


class Unmeasured(Trial):
    """--spyre-disable."""

    def load(self, path: Path, between: Between, name: str | None) -> Run | None:
        run = super().load(path, between, name)
        self.measured.clear()
        return run

    def compare(
        self, candidate: Request, reference: Request, least: float | None, name: str | None
    ) -> Estimate | None:
        for request in (candidate, reference):
            _call_once(request)
        return None

    def conclude(self, failure: BaseException | None) -> None:
        self._concluded = True
        self.delivery.deliver([], failure)

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        return _call_once(request), None


class InChild(Trial):
    """In an extra process, which measures and leaves the verdict to its parent."""

    def conclude(self, failure: BaseException | None) -> None:
        self._concluded = True

    def close(self) -> None:
        if not (self.station.plan and self.station.plan.keep_traces):
            super().close()

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        station, link = self.station, self.station.launch.link
        recording = station.settings.baseline_update
        goal = Goal(RECORD_S, stream_mb=None) if recording else Goal(GATE_S)
        if link and self.test in link.streams_mb:
            goal = dataclasses.replace(
                goal, stream_mb=dict(link.streams_mb[self.test]).get(budget.name, 0)
            )
        turns = link.turns(budget.name, lambda: station.has_room) if link else None
        with warmed_up(station.meter, request) as (subject,):
            folder = self.folder / str(len(self.measured))
            reading = subject.read(goal, folder, budget.parts, turns=turns)
        return subject.output(), reading

    def _parcel(self, report: pytest.TestReport) -> msgspec.Struct | None:
        measured = self.measured
        if not (self.station.plan and self.station.plan.keep_traces):
            measured = [replace(one, reading=Reading(one.reading.run)) for one in measured]
        return (
            Outcome(self.test, "passed", measured=measured) if report.when != "teardown" else None
        )


class Against(Trial):
    """Both revisions were measured before this process began. Here the assertions run."""

    _missed: tuple[str | None, ...] = ()

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        heads, _ = self._outcomes()
        first = heads[0].named(budget.name) if heads else None
        output = _call_once(request)
        if first is None:
            self._missed = (*self._missed, budget.name)
        return output, first.reading if first else None

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        heads, _ = self._outcomes()
        why = _trouble(heads[-1]) if heads else "was not seen to be a performance test"
        remedy = "" if heads else "; take spyre_profile as an argument"
        missed = f"in the working tree's extra process the test {why}{remedy}"
        findings = [self._error(name, missed) for name in self._missed]
        return findings + [self._judge(one) for one in self.measured]

    def _judge(self, one: Measured) -> Finding:
        heads, bases = self._outcomes()
        if not (heads and heads[0].named(one.name)):
            heads = [Outcome(self.test, "passed", measured=[one])]
        found = evidence(heads, bases, one.name)
        problems: list[tuple[Verdict, str]] = []
        notes = []
        last = bases[-1] if bases else Outcome(self.test, "missing")
        broken = last.status in ("failed", "crashed", "interrupted")
        if broken and (found.baseline or not one.budget.compares):
            notes.append(f"in the base revision the test {_trouble(last)}")
        elif broken:
            remedy = "if this change mends it, pass --spyre-accept for it"
            problems.append(("error", f"in the base revision the test {_trouble(last)}; {remedy}"))
        elif found.baseline is None and one.budget.compares:
            why = "skips it" if last.status == "skipped" else "does not have it"
            problems.append(("not-compared", f"new measurement: the base revision {why}"))
        if heads[-1].status != "passed":
            notes.append(f"in an extra process the test {_trouble(heads[-1])}")
        old = bases[0].named(one.name) if bases else None
        if old and (fault := old.reading.run.error):
            notes.append(f"in the base revision: {fault}")
        reading = one.reading
        case = Case(
            self.test,
            one.budget,
            found,
            problems=problems,
            notes=notes,
            commit=self.station.commit,
            timeline=reading.timeline,
            telemetry=reading.telemetry,
        )
        result: Result = judge(case)
        reshaped = found.baseline is None or found.baseline.inputs != reading.run.inputs
        return Finding(
            result,
            reading,
            found,
            base_trace=old.reading.trace if old else None,
            excused=result.verdict == "not-compared" and reshaped and not reading.run.unfit,
            acceptable=broken and not reading.run.error,
        )

    def _outcomes(self) -> tuple[list[Outcome], list[Outcome]]:
        prelude = self.station.launch.prelude
        return (
            (prelude.outcomes(self.test), prelude.base.get(self.test, [])) if prelude else ([], [])
        )


def _trouble(outcome: Outcome) -> str:
    if outcome.status == "passed":
        return "did not make this measurement"
    verb = "was lost" if outcome.status == "crashed" else outcome.status
    return f"{verb}: {outcome.detail}" if outcome.detail else verb


def _call_once(request: Request) -> Any:
    with torch.set_grad_enabled(request.grad):
        output = request.workload.call()
    refuse_lazy(output)
    return output
