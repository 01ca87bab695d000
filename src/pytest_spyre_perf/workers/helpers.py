"""Extra processes that stay, and run a test when a verdict needs another opinion."""

from .protocol import Assignment, Collected, Done, Outcome, RunTest
from .worker import Invocation, Worker, WorkerLostError


class Helpers:
    """Each starts when first needed. Keeping them spares a large suite most start-ups."""

    def __init__(self, invocation: Invocation, assignment: Assignment) -> None:
        self._invocation, self._assignment = invocation, assignment
        self._workers: dict[int, Worker] = {}

    def run(self, number: int, test: str, *, has_room: bool) -> Outcome:
        """Run a test in helper `number`. Without room for another, the rest are dismissed."""
        if number not in self._workers:
            if not has_room:
                self.close()
            worker = self._workers[number] = Worker(self._invocation)
            try:
                worker.begin(self._assignment)
                worker.expect(Collected)
            except WorkerLostError as error:
                self._workers.pop(number).close()
                return Outcome(test, "crashed", str(error))
        worker = self._workers[number]
        worker.send(RunTest(test))
        outcome = worker.advance(test)
        assert isinstance(outcome, Outcome)
        if outcome.status in ("crashed", "interrupted"):
            self._workers.pop(number).close()
        return outcome

    def close(self, *, politely: bool = True) -> None:
        """Stop them all."""
        for worker in self._workers.values():
            worker.send(Done())
        while self._workers:
            self._workers.popitem()[1].close(politely=politely)
