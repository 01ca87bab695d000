"""One test's measurements, from its calls of `spyre_profile` to their results."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from ..baselines import peaks
from ..gate.budget import Budget, merge
from ..gate.evidence import Evidence
from ..gate.speedup import judge_speedup
from ..importers.results import as_peers
from ..inputs.source import read_content
from ..measure.benchmark import warmed_up
from ..measure.interleaved import interleave
from ..measure.request import Request
from ..model import Peaks, Reading, Result, Verdict
from ..stats.interval import Estimate
from ..text.errors import InputError
from ..traces.events import Between
from ..workers.protocol import Measured
from . import loaded
from .session import Session


@dataclass(frozen=True)
class Finding:
    """A result, with what is needed to explain it."""

    result: Result
    reading: Reading | None = None
    evidence: Evidence | None = None
    base_trace: str | None = None
    excused: bool = False
    """It never fails: the change under review added or reshaped it."""
    acceptable: bool = False
    """--spyre-accept waives it although it is no regression."""


class Measurements:
    """Subclasses say where a measurement's evidence comes from, and what becomes of it."""

    def __init__(self, session: Session, test: str, budgets: Sequence[Budget] = ()) -> None:
        """`budgets` are the markers that apply, closest first."""
        self.session, self.test, self._budgets = session, test, budgets
        self.measured: list[Measured] = []
        self.names: list[str | None] = []
        self.concluded = False
        self.compared: list[Result] = []
        if session.ranks:
            session.ranks.enter(test)

    @cached_property
    def folder(self) -> Path:
        """For its traces, until `close`."""
        return self.session.scratch() / f"spyre-perf-{os.urandom(6).hex()}"

    def measure(self, request: Request, name: str | None) -> tuple[Any, Reading | None]:
        """The workload's output, and its reading where there is one."""
        __tracebackhide__ = True
        with self._claimed(name) as budget:
            output, reading = self._measure(request, budget)
        if reading:
            self.measured.append(Measured(name, budget, reading))
        return output, reading

    def load(self, path: Path, between: Between, name: str | None) -> Reading | None:
        """A recorded file's reading. None where it holds several benchmarks."""
        __tracebackhide__ = True
        machine, first = self.session.settings.machine, len(self.measured)
        with self._claimed(name) as budget:
            if not (peers := as_peers(read_content(path), path)):
                reading = loaded.load(path, between, budget.parts, machine)
                self.measured.append(Measured(name, budget, reading))
                return reading
            if between:
                raise InputError(f"{path} holds results, and between= is for traces; leave it out")
        self.names.pop()
        taken = set(self.names)
        for benchmark in peers.benchmarks:
            own = " ".join(filter(None, (name, benchmark.name))) or None
            if own in taken:
                raise InputError(f"this test has {own!r} twice; give each load() its own name=")
            taken.add(own)
            self.names.append(own)
            reading = loaded.imported(benchmark, peers.tool, machine)
            self.measured.append(Measured(own, self._budget(own), reading))
        return reading if len(self.measured) == first + 1 else None

    def compare(
        self, candidate: Request, reference: Request, least: float | None, name: str | None
    ) -> Estimate | None:
        """From the candidate's time to the reference's."""
        __tracebackhide__ = True
        instruments = self.session.instruments
        if instruments.work_only:
            candidate.call_once()
            reference.call_once()
            why = "compare() needs a stopwatch, so it is not applicable where only work is gated"
            self.names.append(name or "compare")
            self.compared.append(
                Result("", self.names[-1], "ok", "not timed", {}, (), (why,), (), False)
            )
            return None
        if instruments.ranks:
            raise InputError("compare() cannot keep ranks in step; run it outside torchrun")
        count = len(self.compared)
        name = name or (f"compare {count + 1}" if count else "compare")
        with self._claimed(name), warmed_up(instruments, candidate, reference) as both:
            estimate = interleave(both[0], both[1], least or 1.0, instruments.max_time_s)
            problems: list[tuple[Verdict, str]] = [
                ("error", fault) for benchmark in both if (fault := benchmark.fault())
            ]
        if unfit := instruments.unfit():
            problems.append(("not-compared", unfit))
        self.compared.append(judge_speedup(name, estimate, least, problems))
        return estimate

    def crash(self, *, in_setup: bool) -> Finding | None:
        """A test that took down an earlier process in this phase would take this one down too."""
        for outcome in self.session.earlier.head.get(self.test, ()):
            if outcome.status == "crashed" and outcome.in_setup == in_setup:
                self.concluded = True
                return self.error(None, outcome.detail)
        return None

    def conclude(self, why_not_passed: str | None, own: Sequence[Budget] = ()) -> list[Finding]:
        """Judge, after the test's own assertions. `own` are the markers on the test itself."""
        self.concluded, why = True, why_not_passed
        if ranks := self.session.ranks:
            ranks.leave(passed=not why)
            if self.measured and not why and (others := ranks.failed()):
                why = f"the test did not pass on rank {others[0]}"
        if not why:
            self.session.names[self.test] = set(self.names)
        with self.session.progress.during(self.test.partition("::")[2]):
            findings = [Finding(result) for result in self.compared]
            findings += map(self._with_peaks, self._findings(why))
        if not why_not_passed:
            findings += [self.error(None, text) for text in self._unused_budgets(own)]
        return findings

    def close(self) -> None:
        """Release its files, and any rank that waits for it."""
        if self.session.ranks:
            self.session.ranks.leave(passed=False)
        if "folder" in vars(self):
            shutil.rmtree(self.folder, ignore_errors=True)

    def error(self, name: str | None, reason: str) -> Finding:
        """A result that holds nothing but this reason."""
        return Finding(Result(self.test, name, "error", reason, {}, (), (), (), failed=False))

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        raise NotImplementedError

    def _findings(self, why_not_passed: str | None) -> list[Finding]:
        raise NotImplementedError

    def _with_peaks(self, finding: Finding) -> Finding:
        given, reading = self.session.settings.peaks, finding.reading
        if not reading or not finding.result.rates:
            return finding
        known = Peaks(*given) if given else peaks.load(reading.run.environment)
        return replace(finding, result=structs.replace(finding.result, peaks=known))

    def _next_folder(self) -> Path:
        return self.folder / str(len(self.names))

    @contextmanager
    def _claimed(self, name: str | None) -> Iterator[Budget]:
        __tracebackhide__ = True
        if self.concluded:
            raise InputError("spyre_profile was called after the test ended; call it in the test")
        if name in self.names:
            said = "an unnamed measurement" if name is None else f"a measurement named {name!r}"
            raise InputError(f"this test already has {said}; give each its own name= in measure()")
        self.names.append(name)
        try:
            with self.session.progress.during(self.test.partition("::")[2]):
                yield self._budget(name)
        except InputError as error:  # The message says it all; our frames would bury it.
            raise InputError(str(error)) from None

    def _budget(self, name: str | None) -> Budget:
        settings = self.session.settings
        return merge(self._budgets, name, settings.tolerance, on_meta=settings.device == "meta")

    def _unused_budgets(self, own: Sequence[Budget]) -> Iterator[str]:
        """A budget that applies to nothing must not look as if it held."""
        if not self.names:
            if self._budgets:
                yield "the test has a perf_budget but measured nothing; call spyre_profile(fn)"
            return
        for budget in own:
            if budget.name is not None and budget.name not in self.names:
                known = ", ".join(repr(name) for name in self.names)
                yield f"perf_budget(name={budget.name!r}) matches no measurement; there are {known}"
            elif len(self.compared) == len(self.names) and any(budget.limits.values()):
                yield "perf_budget's limits do not apply to compare(); use min_speedup"
