"""This module runs every performance test in one extra process, under xdist if this run is."""

from collections.abc import Generator

from msgspec.structs import replace

from .protocol import EVERY_TEST, Assignment, Done, Started, TestOutcome
from .worker import Invocation, Worker, WorkerLostError


def run_all(
    invocation: Invocation, assignment: Assignment
) -> Generator[Started | TestOutcome, None, None]:
    """Yield each test's start and outcome. After a crash, a new process runs the rest."""
    skip = list(assignment.skip)
    while True:
        # Each process must release its card and close its fixtures before the next starts.
        with Worker(invocation) as worker:
            try:
                worker.begin(replace(assignment, skip=skip))
                while not isinstance(message := worker.receive(), Done):
                    if isinstance(message, TestOutcome):
                        skip.append(message.test)
                    if isinstance(message, Started | TestOutcome):
                        yield message
                return
            except WorkerLostError as error:
                crash = worker.crash(error) or TestOutcome(EVERY_TEST, "crashed", str(error))
        yield crash
        if crash.test == EVERY_TEST:
            return
        skip.append(crash.test)
