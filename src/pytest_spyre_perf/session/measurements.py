"""This module takes one test's calls of `spyre_profile` through to their results."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from msgspec import structs

from ..baselines import keys, peaks
from ..gate import loaded
from ..gate.budget import Budget, merge
from ..gate.findings import Finding
from ..gate.judge import Judgement, is_open, judge
from ..gate.speedup import judge_speedup
from ..gate.work.difference import does_other_work
from ..importers.results import as_peers
from ..inputs.source import read_content
from ..measure.benchmark import Benchmark, warmed_up
from ..measure.instruments.base import Order
from ..measure.interleaved import interleave
from ..measure.request import Request
from ..model import Peaks, Reading, Result, Run
from ..rules.metrics import COMPILE_CALLS
from ..stats.interval import Estimate
from ..system.clock import REAL_NS
from ..text.errors import InputError
from ..traces.events import Between
from ..traces.recording import load_profile
from ..workers.protocol import Measured
from .loop import settle
from .paired import revision_case
from .session import Session
from .stored import HOW_TO_DEBUG, Dossier

P = ParamSpec("P")
T = TypeVar("T")


def _with_plain_errors(method: Callable[P, T]) -> Callable[P, T]:
    """Raise an InputError anew, so that no frame below the user's call buries its message."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return method(*args, **kwargs)
        except InputError as error:
            raise InputError(str(error)) from None

    return call


class Measurements:
    """In every mode, a test's measurements are taken, judged, and confirmed if still open."""

    def __init__(self, session: Session, test: str, budgets: Sequence[Budget] = ()) -> None:
        """`budgets` holds the markers that apply to the test, the closest first."""
        self.session, self.test, self._budgets = session, test, budgets
        self._settings, self._earlier = session.settings, session.earlier
        self.dossier = Dossier(test, session.settings, session.store, self._earlier.outcomes(test))
        self.measured = self.dossier.measured
        self.names: list[str | None] = []
        self.notes: list[str] = []
        """These `notes` go on each of the test's results."""
        self.concluded = False
        self.can_wait = True
        """`can_wait` says whether verdicts can be put off until other processes confirm them."""
        self.settled: list[Judgement] = []
        """`settled` holds the results that need no reference, such as those of `compare`."""
        if session.ranks:
            session.ranks.enter(test)

    @cached_property
    def folder(self) -> Path:
        """Return the folder in which the test's traces are kept until `close`."""
        return self.session.scratch() / f"spyre-perf-{os.urandom(6).hex()}"

    @_with_plain_errors
    def measure(self, request: Request, name: str | None) -> tuple[Any, Reading | None]:
        """Return the workload's output, and its reading if it was measured."""
        __tracebackhide__ = True
        with self._claimed(name) as budget:
            if self._settings.disable:
                return request.call_once(), None
            if self.session.judges and (self._settings.against or self._earlier.refusal):
                return request.call_once(), self._measured_earlier(name)
            with warmed_up(self.session.bench, request) as (benchmark,):
                reading = self._read(benchmark, budget)
            output = benchmark.subject.output()
        self.measured.append(Measured(name, budget, reading))
        return output, reading

    @_with_plain_errors
    def load(self, path: Path, between: Between, name: str | None) -> Reading | None:
        """Read a recorded file and return its reading, or None if it holds several benchmarks."""
        __tracebackhide__ = True
        machine, first = self.session.settings.machine, len(self.measured)
        with self._claimed(name) as budget:
            if not (peers := as_peers(read_content(path), path)):
                thresholds = self._settings.thresholds
                recording = load_profile(path, between, thresholds)
                reading = loaded.from_recording(recording, path, thresholds, budget.parts, machine)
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
            reading = loaded.from_import(benchmark, peers.tool, machine)
            self.measured.append(Measured(own, self._budget(own), reading))
        return reading if len(self.measured) == first + 1 else None

    @_with_plain_errors
    def compare(
        self, candidate: Request, reference: Request, least: float | None, name: str | None
    ) -> Estimate | None:
        """Return the change from the candidate's time to the reference's, if they were timed."""
        __tracebackhide__ = True
        bench, count = self.session.bench, len(self.settled)
        name = name or (f"compare {count + 1}" if count else "compare")
        if self._settings.disable or not bench.timed:
            with self._claimed(name):
                candidate.call_once()
                reference.call_once()
            why = "compare() needs a stopwatch, so it is not applicable where nothing is timed"
            result = Result("", name, "not-compared", why, {}, (), (), (), failed=False)
            self.settled.append(Judgement(result, excuse="always"))
            return None
        if bench.ranks:
            raise InputError("compare() cannot keep ranks in step; run it outside torchrun")
        with self._claimed(name), warmed_up(bench, candidate, reference) as both:
            estimate, faults = interleave(both, least or 1.0, bench.max_time_s)
        problems = [Finding("error", fault) for fault in faults]
        if unfit := bench.unfit():
            problems.append(Finding("not-compared", unfit))
        result = judge_speedup(name, estimate, least, problems)
        self.settled.append(Judgement(result, excuse="outside CI"))
        return estimate

    def crash(self, *, in_setup: bool) -> Judgement | None:
        """Return an error if the test must not start this phase.

        That is so if it crashed an earlier process there, or if its compiler could not be loaded.
        """
        for outcome in self._earlier.head.get(self.test, ()):
            if outcome.status == "crashed" and outcome.in_setup == in_setup:
                self.concluded = True
                return self.error(None, f"{outcome.detail}; {HOW_TO_DEBUG}")
        if in_setup and self._settings.compile_only and (fault := self.session.device.fault()):
            self.concluded = True
            return self.error(None, fault)
        return None

    def conclude(self, why_not_passed: str | None, own: Sequence[Budget] = ()) -> None:
        """End the test, after its own assertions. `own` holds the markers on the test itself."""
        self.concluded, why = True, why_not_passed
        if ranks := self.session.ranks:
            ranks.leave(passed=not why)
            if self.measured and not why and (others := ranks.failed()):
                why = f"the test did not pass on rank {others[0]}, whose output says why"
        self.dossier.why_not_passed = why
        if not why:
            self.session.names[self.test] = set(self.names)
        if not why_not_passed:
            self.settled += [self.error(None, text) for text in self._unused_budgets(own)]

    def judgements(self) -> list[Judgement]:
        """Return the verdicts on the evidence that there is now."""
        if self._settings.disable:
            return []
        return [*self.settled, *map(self._judge, self.measured)]

    def close(self) -> None:
        """Remove the test's files, and release any rank that waits for it."""
        if self.session.ranks:
            self.session.ranks.leave(passed=False)
        parent = self.session.parent
        if "folder" in vars(self) and not (parent and parent.assignment.keep_traces):
            shutil.rmtree(self.folder, ignore_errors=True)

    def error(self, name: str | None, reason: str) -> Judgement:
        """Make a result that holds nothing but this reason."""
        return Judgement(Result(self.test, name, "error", reason, {}, (), (), (), failed=False))

    def _read(self, benchmark: Benchmark, budget: Budget) -> Reading:
        """Take a reading, and prolong it if it is open and no other process could confirm it."""
        session, thresholds, name = self.session, self._settings.thresholds, budget.name
        first_look = session.judges and not self._settings.baseline_update
        order = Order(
            thresholds.first_sampling_s if first_look else thresholds.sampling_s,
            self.folder / str(len(self.names)),
            budget.parts,
            session.parent.turns(name, session.has_room) if session.parent else None,
            lambda run: self._needs_price(run, budget),
            budget.asks_for(COMPILE_CALLS)
            or (self._settings.compile_only and budget.tolerances[COMPILE_CALLS] is not None),
        )
        readings = [benchmark.read(order)]
        if not session.judges or (self.can_wait and session.others_can_measure()):
            return readings[0]
        self.can_wait = False
        start_ns, deadline_ns = REAL_NS(), session.deadline_ns()

        def still_open(_: object) -> float:
            found = is_open(self.dossier.case(Measured(name, budget, readings[-1])))
            return session.bench.agreed(found and REAL_NS() < deadline_ns)

        def again(same: Sequence[Benchmark]) -> Sequence[Benchmark]:
            readings.append(benchmark.read(replace(order, seconds=thresholds.in_place_s)))
            return same

        settle([benchmark], still_open, again, thresholds.more_in_place)
        session.confirming_ns += REAL_NS() - start_ns
        if len(readings) > 1 and not self.dossier.others:
            why = "no other process could run beside this one"
            if self._settings.runs == 1:
                why = "--spyre-runs=1 allows no other process"
            self.dossier.notes.append(f"measured again in place, by sampling for longer, as {why}")
        return readings[-1]

    def _needs_price(self, run: Run, budget: Budget) -> bool:
        """Say whether to time each op, which only a new baseline and changed work need."""
        if not self.session.judges:
            return self.session.parent is None or self.session.parent.assignment.prices
        if budget.limits_only:
            return False
        baseline = self.dossier.baseline(budget.name, run.environment)
        return self._settings.baseline_update or not baseline or does_other_work(baseline, run)

    def _measured_earlier(self, name: str | None) -> Reading | None:
        heads = self._earlier.outcomes(self.test)
        if first := heads[0].named(name) if heads else None:
            self.measured.append(first)
            return first.reading
        unseen = "was not seen to be a performance test; take spyre_profile as an argument"
        why = heads[-1].trouble() if heads else unseen
        missed = f"in the working tree's extra process the test {why}"
        self.settled.append(self.error(name, self._earlier.refusal or missed))
        return None

    def _judge(self, one: Measured) -> Judgement:
        session, dossier, environment = self.session, self.dossier, one.reading.run.environment
        if self._settings.against:
            attempts = self._earlier.pairings.get(self.test, [])
            thresholds = self._settings.thresholds
            case = revision_case(self.test, one, attempts, self._earlier.touched, thresholds)
        else:
            case = dossier.with_edits(dossier.case(one))
            session.folders_used.add(keys.folder(environment))
        judgement = judge(replace(case, notes=(*case.notes, *self.notes)))
        result, given = judgement.result, self._settings.peaks
        unfit = dossier.why_not_passed or keys.unstable(self.test)
        result = structs.replace(
            result,
            candidate=None
            if unfit
            else result.candidate and session.with_its_code(result.candidate),
            confirmed_against=dossier.confirmed_against(one),
            peaks=(Peaks(*given) if given else peaks.load(environment)) if result.rates else None,
        )
        return replace(judgement, result=result)

    @contextmanager
    def _claimed(self, name: str | None) -> Iterator[Budget]:
        if self.concluded:
            raise InputError("spyre_profile was called after the test ended; call it in the test")
        if name in self.names:
            said = "an unnamed measurement" if name is None else f"a measurement named {name!r}"
            raise InputError(f"this test already has {said}; give each its own name= in measure()")
        self.names.append(name)
        with self.session.progress.during(self.test.partition("::")[2]):
            yield self._budget(name)

    def _budget(self, name: str | None) -> Budget:
        return merge(self._budgets, name, self._settings.tolerance)

    def _unused_budgets(self, own: Sequence[Budget]) -> Iterator[str]:
        """Yield an error for each budget that applies to nothing, and so seems to hold."""
        if not self.names:
            if self._budgets:
                yield "the test has a perf_budget but measured nothing; call spyre_profile(fn)"
            return
        for budget in own:
            if budget.name is not None and budget.name not in self.names:
                known = ", ".join(repr(name) for name in self.names)
                yield f"perf_budget(name={budget.name!r}) matches no measurement; there are {known}"
            elif (
                not self.measured
                and len(self.settled) == len(self.names)
                and any(budget.limits.values())
            ):
                yield "perf_budget's limits do not apply to compare(); use min_speedup"
