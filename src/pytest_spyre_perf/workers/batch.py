"""An extra process that runs every performance test unasked, under xdist if this run is."""

from collections.abc import Generator

from msgspec.structs import replace

from .protocol import EVERY_TEST, Assignment, Done, Outcome, Started
from .worker import Invocation, Worker, WorkerLostError


def run_all(
    invocation: Invocation, assignment: Assignment
) -> Generator[Started | Outcome, None, None]:
    """Follow its tests. After a crash, a new process takes over the rest."""
    skip = list(assignment.skip)
    while True:
        # It must let go of its card, and close its fixtures, before the next one starts.
        with Worker(invocation) as worker:
            try:
                worker.begin(replace(assignment, skip=skip))
                while not isinstance(message := worker.receive(), Done):
                    if isinstance(message, Outcome):
                        skip.append(message.test)
                    if isinstance(message, Started | Outcome):
                        yield message
                return
            except WorkerLostError as error:
                crash = worker.crash(error) or Outcome(EVERY_TEST, "crashed", str(error))
        yield crash
        if crash.test == EVERY_TEST:
            return
        skip.append(crash.test)
