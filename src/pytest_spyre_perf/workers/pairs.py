"""This module measures two revisions, each in its own folder, in pairs of fresh processes."""

import dataclasses
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..rules.thresholds import Thresholds
from ..system.clock import CLOCK, REAL_NS
from ..text.errors import InputError
from .on_demand import OnDemand, State
from .protocol import TestOutcome, Turn, Waiting
from .worker import WorkerLostError, WorkerStalledError

Pair = tuple[TestOutcome, TestOutcome]
"""A pair says how a test ended in the head, and how it ended in the base."""


@dataclass
class Pairs:
    """The sides take short turns if they can exist together, or else run one after the other."""

    head: OnDemand
    base: OnDemand
    progress: Callable[[str], None]
    thresholds: Thresholds
    max_time_s: float | None = None
    together: bool = True
    """`together` becomes False if the sides would share a card, a lock, a port or scarce memory."""
    old_ids: Mapping[str, str] = field(default_factory=dict)
    """`old_ids` gives the base's id of each test that has moved or been renamed."""
    also_collected: Sequence[str] = ()
    """The base collects the files of these tests too."""
    base_tests: list[str] | None = None
    """`base_tests` lists the performance tests that the base had when it was first started."""
    finished: int = 0
    _spent_ns: int = 0

    def run(self, tests: Sequence[str]) -> Iterator[tuple[str, Pair]]:
        """Run the tests in one more pair of processes. Raise InputError if the base won't start."""
        self.finished += 1
        self.head.collect_only_the_files_of(tests)
        self.base.collect_only_the_files_of([*map(self._old, tests), *self.also_collected])
        remaining = list(tests)
        with self.head, self.base:
            while remaining and self.together:
                test = remaining.pop(0)
                more = f", and {len(remaining)} more" if remaining else ""
                self.progress(f"pair {self.finished}: {test}{more}")
                pair = self._side_by_side(test)
                if pair is None:
                    (pair,) = self._one_after_the_other([test])
                    # What fails by itself as well has not failed because of the other side.
                    self.together = any(side.status != "passed" for side in pair)
                yield test, pair
            yield from zip(remaining, self._one_after_the_other(remaining), strict=True)
        for side in (self.head, self.base):  # Only the first pair's traces are attached.
            side.assignment = replace(side.assignment, keep_traces=False)

    def check_base(self, *, patient: bool = True) -> None:
        """Start the base and note its tests, or raise InputError."""
        try:
            tests = self.base.ready(patient=patient).tests
        except WorkerLostError as error:
            raise InputError(
                f"pytest does not start in the base revision: {error}; if it needs building or "
                "other packages, use --spyre-base-setup or --spyre-base-python"
            ) from None
        self.base_tests = tests if self.base_tests is None else self.base_tests

    @contextmanager
    def at_most(self, seconds: float | None) -> Iterator[None]:
        """Make `run` raise OutOfTimeError once all such blocks together have taken `seconds`."""
        start_ns, sides = REAL_NS(), (self.head, self.base)
        left_ns = math.inf if seconds is None else seconds * 1e9 - self._spent_ns
        before = [side.invocation for side in sides]
        for side in sides:
            side.invocation = dataclasses.replace(side.invocation, deadline_ns=start_ns + left_ns)
        try:
            yield
        finally:
            self._spent_ns += REAL_NS() - start_ns
            self.head.invocation, self.base.invocation = before

    def _old(self, test: str) -> str:
        return self.old_ids.get(test, test)

    def _one_after_the_other(self, tests: Sequence[str]) -> list[Pair]:
        if not tests:
            return []
        self.head.stop()
        self.base.stop()

        def say(test: str) -> None:
            self.progress(f"pair {self.finished}, one side at a time: {test}")

        heads = list(self.head.run(tests, say)) if self.finished % 2 else None
        self.check_base()
        bases = list(self.base.run([self._old(test) for test in tests], say))
        return list(zip(heads or self.head.run(tests, say), bases, strict=True))

    def _side_by_side(self, test: str) -> Pair | None:
        """Run a test in turns. Return None if a side may have failed because of the other."""
        # `begin` tries again below, and reports the failure as the test's.
        with suppress(WorkerLostError):
            self.head.start()
        try:
            self.check_base(patient=False)
        except WorkerStalledError:
            return None
        sides, ids = (self.head, self.base), (test, self._old(test))
        states: list[State] = []
        try:
            for side, own in zip(sides, ids, strict=True):
                states.append(side.begin(own, in_turns=True, patient=False))
                if isinstance(states[0], Waiting) and not states[0].has_room:
                    self.head.finish(test, states[0])
                    return None
        except WorkerStalledError:
            if states:
                self.head.finish(test, states[0])
            stalled = len(states)
            sides[1 - stalled].stop()
            sides[stalled].finish(ids[stalled], sides[stalled].step(ids[stalled], None))
            return None
        new, old = states
        while isinstance(new, Waiting) and isinstance(old, Waiting):
            if new.name == old.name:
                new, old = self._take_turns(ids, new, old)
            else:
                new = self.head.step(test, Turn(granted=False))
        pair = self.head.finish(test, new), self.base.finish(ids[1], old)
        return None if any(side.status == "failed" for side in pair) else pair

    def _take_turns(self, ids: Sequence[str], new: Waiting, old: Waiting) -> tuple[State, State]:
        sides, thresholds = (self.head, self.base), self.thresholds
        states: list[State] = [new, old]
        end_s, cpu = CLOCK.seconds() + (self.max_time_s or thresholds.patience_s), new.cpu
        for number in range(thresholds.turns):
            if number >= thresholds.least_samples and CLOCK.seconds() > end_s:
                break
            for index in random.SystemRandom().sample(range(2), 2):
                state = states[index] = sides[index].step(ids[index], Turn(granted=True, cpu=cpu))
                if not isinstance(state, Waiting):
                    return states[0], states[1]
                cpu = state.cpu
        refusal = Turn(granted=False)
        return self.head.step(ids[0], refusal), self.base.step(ids[1], refusal)
