"""One test's measurements, from the fixture's calls to the test's report."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from ..errors import InputError
from ..gate import loaded
from ..gate.budget import Budget, merge
from ..gate.speedup import judge_speedup
from ..measure.contest import contest
from ..measure.interference import unpausable
from ..measure.subject import Request, warmed_up
from ..model import Reading, Result, Run, Verdict
from ..runs.protocol import Measured
from ..stats.interval import Estimate
from . import marker
from .delivery import Delivery, Finding
from .runner import PARCEL

if TYPE_CHECKING:
    from pathlib import Path

    from ..traces.calls import Between
    from .station import Station


class Trial:
    """Subclasses say where a measurement's evidence comes from, and what becomes of it."""

    def __init__(self, station: "Station", item: pytest.Item) -> None:
        self.station, self.item = station, item
        self.test = station.collection.identify(item)
        self.folder = station.launch.scratch / os.urandom(6).hex()
        self.measured: list[Measured] = []
        self.delivery = Delivery(station.launch, item, self.test, self.folder)
        self._budgets = marker.budgets(item)
        self._names: list[str | None] = []
        self._compared: list[Result] = []
        self._concluded = False
        if ranks := station.meter.ranks:
            ranks.enter(self.test)

    def measure(self, request: Request, name: str | None) -> tuple[Any, Run | None]:
        """The workload's output, and its run where there is one."""
        __tracebackhide__ = True
        with self._claimed(name) as budget:
            output, reading = self._measure(request, budget)
        if reading:
            self.measured.append(Measured(name, budget, reading))
        return output, reading.run if reading else None

    def load(self, path: "Path", between: "Between", name: str | None) -> Run | None:
        """A recorded file's run."""
        __tracebackhide__ = True
        with self._claimed(name) as budget:
            reading = loaded.load(path, between, budget.parts, self.station.settings.machine)
        self.measured.append(Measured(name, budget, reading))
        return reading.run

    def compare(
        self, candidate: Request, reference: Request, least: float | None, name: str | None
    ) -> Estimate | None:
        """From the candidate's time to the reference's."""
        __tracebackhide__ = True
        meter = self.station.meter
        if meter.ranks:
            raise InputError("compare() cannot keep ranks in step; run it outside torchrun")
        count = len(self._compared)
        name = name or (f"compare {count + 1}" if count else "compare")
        with self._claimed(name), warmed_up(meter, candidate, reference) as subjects:
            estimate = contest(meter, subjects[0], subjects[1], least or 1.0)
            problems: list[tuple[Verdict, str]] = [
                ("error", fault) for subject in subjects if (fault := subject.fault())
            ]
        if unfit := meter.device.unfit() or unpausable():
            problems.append(("not-compared", unfit))
        self._compared.append(judge_speedup(name, estimate, least, problems))
        return estimate

    def refuse_after_crash(self, *, in_setup: bool) -> None:
        """A test that took down an extra process would take this one down too."""
        __tracebackhide__ = True
        prelude = self.station.launch.prelude
        for outcome in prelude.head.get(self.test, ()) if prelude else ():
            if outcome.status == "crashed" and outcome.in_setup == in_setup:
                self._concluded = True
                self.delivery.deliver([self._error(None, outcome.detail)], None)
                pytest.skip(outcome.detail)

    def conclude(self, failure: BaseException | None) -> None:
        """After the test's own assertions, which raised `failure`. Raises GateError."""
        __tracebackhide__ = True
        if self._concluded:
            return
        self._concluded = True
        why = _why(failure) if failure else None
        if ranks := self.station.meter.ranks:
            ranks.leave(passed=failure is None)
            if self.measured and not failure and (others := ranks.failed()):
                why = f"the test did not pass on rank {others[0]}"
        if not why:
            self.station.names[self.test] = set(self._names)
        with self.station.launch.progress.during(self.item.name):
            findings = [Finding(result) for result in self._compared] + self._findings(why)
        if not failure:
            findings += [self._error(None, text) for text in self._unused_markers()]
        elif not findings and self._names and not isinstance(failure, pytest.skip.Exception):
            said = failure if isinstance(failure, InputError) else why
            findings.append(self._error(self._names[-1], f"nothing was measured: {said}"))
        self.delivery.deliver(findings, failure)

    def annotate(self, report: pytest.TestReport) -> None:
        """Put what was found on the report, once."""
        if self._concluded and (parcel := self._parcel(report)):
            setattr(report, PARCEL, msgspec.json.encode(parcel).decode())

    def close(self) -> None:
        """Release its files, and any rank that waits for it."""
        if ranks := self.station.meter.ranks:
            ranks.leave(passed=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        raise NotImplementedError

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        raise NotImplementedError

    def _parcel(self, report: pytest.TestReport) -> msgspec.Struct | None:
        return self.delivery.hand_over(report)

    @contextmanager
    def _claimed(self, name: str | None) -> Iterator[Budget]:
        __tracebackhide__ = True
        if self._concluded:
            raise InputError("spyre_profile was called after the test ended; call it in the test")
        if name in self._names:
            said = "an unnamed measurement" if name is None else f"a measurement named {name!r}"
            raise InputError(f"this test already has {said}; give each its own name= in measure()")
        self._names.append(name)
        try:
            with self.station.launch.progress.during(self.item.name):
                yield merge(self._budgets, name, self.station.settings.tolerance)
        except InputError as error:  # The message says it all; our frames would bury it.
            raise InputError(str(error)) from None

    def _unused_markers(self) -> Iterator[str]:
        """A budget that applies to nothing must not look as if it held."""
        if not self._names:
            if self._budgets:
                yield "the test has a perf_budget but measured nothing; call spyre_profile(fn)"
            return
        for budget in marker.own_budgets(self.item):
            if budget.name is not None and budget.name not in self._names:
                known = ", ".join(repr(name) for name in self._names)
                yield f"perf_budget(name={budget.name!r}) matches no measurement; there are {known}"
            elif len(self._compared) == len(self._names) and any(budget.limits.values()):
                yield "perf_budget's limits do not apply to compare(); use min_speedup"

    def _error(self, name: str | None, reason: str) -> Finding:
        return Finding(Result(self.test, name, "error", reason, {}, (), (), (), failed=False))


def _why(failure: BaseException) -> str:
    if isinstance(failure, pytest.skip.Exception):
        return "the test was skipped"
    said = str(failure).strip().partition("\n")[0][:200]
    kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
    return f"the test failed ({kind}{said})"
