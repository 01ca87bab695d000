"""Extra processes that each run the performance tests unasked, one process after another."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from .protocol import EVERY_TEST, Assignment, CanFork, Done, Outcome, Started
from .worker import Invocation, Worker, WorkerLostError


class Batches(ExitStack):
    """Collects their outcomes, by test."""

    def __init__(
        self, invocation: Invocation, assignment: Assignment, progress: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._invocation, self._assignment, self._progress = invocation, assignment, progress
        self.outcomes: dict[str, list[Outcome]] = {}
        self.finished = 0
        self._forker: Worker | None = None

    def run(self, tests: Sequence[str] | None) -> None:
        """One process for these tests, or for all. After a crash, a new one takes over the rest."""
        skip = [] if tests is None else [*self.outcomes.keys() - set(tests)]
        while (crash := self._process(skip)) is not None:
            self._add(crash, skip)
            if crash.test == EVERY_TEST:
                break
        self.finished += 1

    def _process(self, skip: list[str]) -> Outcome | None:
        assignment = replace(self._assignment, skip=skip)
        worker, self._forker = self._forker, None
        try:
            if worker:
                worker.assign(assignment)
            else:
                worker = self.enter_context(Worker(self._invocation))
                worker.begin(assignment)
            while not isinstance(message := worker.receive(), Done | CanFork):
                if isinstance(message, Started):
                    self._progress(message.test)
                elif isinstance(message, Outcome):
                    self._add(message, skip)
        except WorkerLostError as error:
            assert worker is not None
            return worker.crash(error) or Outcome(EVERY_TEST, "crashed", str(error))
        if isinstance(message, CanFork):
            self._forker = worker
        else:
            worker.close()  # It must let go of its card before the next one starts.
        return None

    def _add(self, outcome: Outcome, skip: list[str]) -> None:
        self.outcomes.setdefault(outcome.test, []).append(outcome)
        skip.append(outcome.test)
