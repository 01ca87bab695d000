"""Measuring a base revision and the working tree, in pairs of fresh processes."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ..rules.thresholds import THRESHOLDS
from ..system.clock import CLOCK
from ..text.errors import InputError
from .protocol import EVERY_TEST, Assignment, Collected, Outcome, RunTest, Turn, Waiting
from .worker import Invocation, Worker, WorkerLostError

Outcomes = dict[str, list[Outcome]]


@dataclass
class _Side:
    """One revision, and its process in the current pair."""

    invocation: Invocation
    assignment: Assignment
    outcomes: Outcomes = field(default_factory=dict)
    worker: Worker | None = None
    collected: Collected | None = None

    def start(self) -> None:
        if self.worker is None or not self.worker.alive:
            self.stop()
            self.worker, self.collected = Worker(self.invocation), None
            self.worker.begin(self.assignment)

    def ready(self) -> Collected:
        self.start()
        assert self.worker is not None
        self.collected = self.collected or self.worker.expect(Collected)
        return self.collected

    def begin(self, test: str, *, in_turns: bool) -> Waiting | Outcome:
        try:
            collected = self.ready()
        except WorkerLostError as error:
            return Outcome(test, "crashed", str(error))
        if why := collected.errors.get(test.partition("::")[0]):
            return Outcome(test, "failed", f"its file cannot be collected: {why}")
        return self.step(test, RunTest(test, in_turns))

    def step(self, test: str, order: RunTest | Turn) -> Waiting | Outcome:
        assert self.worker is not None
        self.worker.send(order)
        return self.worker.advance(test)

    def finish(self, test: str, state: Waiting | Outcome) -> None:
        while isinstance(state, Waiting):
            state = self.step(test, Turn(granted=False))
        self.outcomes.setdefault(test, []).append(state)

    def stop(self, *, politely: bool = True) -> None:
        if self.worker:
            self.worker.close(politely=politely)
        self.worker = None


class Pairs:
    """Each side is how to start its pytest, and the root of its project."""

    def __init__(
        self,
        head: tuple[Invocation, Path],
        base: tuple[Invocation, Path],
        progress: Callable[[str], None],
        max_time_s: float | None,
        *,
        shareable: bool = True,
    ) -> None:
        self._head, self._base = (
            _Side(invocation, Assignment(str(root), on_demand=True, keep_traces=True))
            for invocation, root in (head, base)
        )
        self.head, self.base = self._head.outcomes, self._base.outcomes
        self._progress = progress
        self._turns_s = max_time_s or THRESHOLDS.patience_s
        self._random = random.Random()
        self._shareable = shareable
        self._finished = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._base.stop(politely=False)
        finally:
            self._head.stop(politely=False)

    def run(self, tests: Sequence[str] | None) -> Sequence[str]:
        """One pair for these tests, or for all that the head collects. Return those that ran."""
        if tests is None:
            try:
                collected = self._head.ready()
            except WorkerLostError as error:
                self.head[EVERY_TEST] = [Outcome(EVERY_TEST, "crashed", str(error))]
                return []
            tests, self._shareable = collected.tests, collected.shareable
        if not tests:
            return []
        files = list(dict.fromkeys(test.partition("::")[0] for test in tests))
        for side in (self._head, self._base):
            there = [file for file in files if Path(side.assignment.root, file).exists()]
            side.assignment = replace(side.assignment, files=there, keep_traces=not self._finished)
        self._finished += 1
        label = f"pair {self._finished}"
        if self._shareable:
            self._side_by_side(tests, label)
        else:
            self._one_after_the_other(tests, label, head_first=self._finished % 2 == 1)
        return tests

    def _one_after_the_other(self, tests: Sequence[str], label: str, *, head_first: bool) -> None:
        sides = [("head", self._head), ("base", self._base)]
        for word, side in sides if head_first else reversed(sides):
            if side is self._base:
                self._check_base()
            for test in tests:
                self._progress(f"{label}, {word}: {test}")
                side.finish(test, side.begin(test, in_turns=False))
            side.stop()

    def _side_by_side(self, tests: Sequence[str], label: str) -> None:
        head, base = self._head, self._base
        self._progress(f"{label}: starting")
        try:
            head.start()
        except WorkerLostError:
            head.stop()  # Its first test tries again, and takes the blame.
        self._check_base()
        for test in tests:
            self._progress(f"{label}: {test}")
            new = head.begin(test, in_turns=True)
            if isinstance(new, Waiting) and not new.has_room:
                head.finish(test, new)
                head.stop()
                base.finish(test, base.begin(test, in_turns=False))
                base.stop()
                continue
            old = base.begin(test, in_turns=True)
            while isinstance(new, Waiting) and isinstance(old, Waiting):
                if new.name == old.name:
                    new, old = self._take_turns(test, new, old)
                else:
                    new = head.step(test, Turn(granted=False))
            head.finish(test, new)
            base.finish(test, old)
        head.stop()
        base.stop()

    def _check_base(self) -> None:
        try:
            self._base.ready()
        except WorkerLostError as error:
            raise InputError(
                f"pytest does not start in the base revision: {error}; if it needs building or "
                "other packages, use --spyre-base-setup or --spyre-base-python"
            ) from None

    def _take_turns(
        self, test: str, new: Waiting, old: Waiting
    ) -> tuple[Waiting | Outcome, Waiting | Outcome]:
        sides = (self._head, self._base)
        states: list[Waiting | Outcome] = [new, old]
        start, cpu = CLOCK.seconds(), new.cpu
        for number in range(THRESHOLDS.turns):
            if number >= THRESHOLDS.least_samples and CLOCK.seconds() - start > self._turns_s:
                break
            for index in self._random.sample(range(2), 2):
                state = states[index] = sides[index].step(test, Turn(granted=True, cpu=cpu))
                if not isinstance(state, Waiting):
                    return states[0], states[1]
                cpu = state.cpu
        first, second = (side.step(test, Turn(granted=False)) for side in sides)
        return first, second
