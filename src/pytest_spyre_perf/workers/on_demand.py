"""This module runs tests one by one in an extra process, which is restarted if it is lost."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from .protocol import Assignment, Collected, RunTest, TestOutcome, Turn, Waiting
from .worker import Invocation, Worker, WorkerLostError

State = Waiting | TestOutcome
"""A running test is either waiting for its next turn, or over."""


class OnDemand:
    """The process keeps a test's wider fixtures open until `stop`, or until a test needs others."""

    def __init__(self, invocation: Invocation, assignment: Assignment) -> None:
        self.invocation = invocation
        self.assignment = replace(assignment, on_demand=True)
        self._worker: Worker | None = None
        self._collected: Collected | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.stop(politely=kind is None)

    def collect_only_the_files_of(self, tests: Sequence[str]) -> None:
        """Limit collection to the files of these tests, from the next start on."""
        files = dict.fromkeys(test.partition("::")[0] for test in tests)
        there = [file for file in files if Path(self.assignment.root, file).exists()]
        self.assignment = replace(self.assignment, files=there)

    def start(self) -> Worker:
        """Start the process without waiting for it to collect, or raise WorkerLostError."""
        if self._worker is None or not self._worker.alive:
            self.stop()
            self._worker, self._collected = Worker(self.invocation), None
            self._worker.begin(self.assignment)
        return self._worker

    def ready(self, *, patient: bool = True) -> Collected:
        """Wait for the process to collect its tests, or raise WorkerLostError."""
        worker = self.start()
        self._collected = self._collected or worker.expect(Collected, patient=patient)
        return self._collected

    def run(self, tests: Sequence[str], progress: Callable[[str], None]) -> Iterator[TestOutcome]:
        """Run these tests by themselves in one fresh process."""
        with self:
            for number, test in enumerate(tests, 1):
                progress(f"{test}, test {number} of {len(tests)}")
                yield self.finish(test, self.begin(test, in_turns=False))

    def begin(self, test: str, *, in_turns: bool, patient: bool = True) -> State:
        """Run a test until it wants a turn or ends."""
        try:
            collected = self.ready()
        except WorkerLostError as error:
            return TestOutcome(test, "crashed", str(error))
        if why := collected.errors.get(test.partition("::")[0]):
            return TestOutcome(test, "failed", f"its file cannot be collected: {why}")
        return self.step(test, RunTest(test, in_turns), patient=patient)

    def step(self, test: str, order: RunTest | Turn | None, *, patient: bool = True) -> State:
        """Send an order, if any, and wait until the test wants a turn or ends."""
        assert self._worker is not None
        if order:
            self._worker.send(order)
        return self._worker.advance(test, patient=patient)

    def finish(self, test: str, state: State) -> TestOutcome:
        """Let a test end with no further turn."""
        while isinstance(state, Waiting):
            state = self.step(test, Turn(granted=False))
        return state

    def stop(self, *, politely: bool = True) -> None:
        """End the process, and so close its fixtures."""
        worker, self._worker = self._worker, None
        if worker:
            worker.close(politely=politely)
