"""Extra processes that each run every performance test, one after another."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ..model import Run
from .peer import Invocation, Peer, PeerLostError
from .protocol import Done, Outcome, Plan, Started, streams_of

EVERY_TEST = ""
"""The key of an outcome that concerns the whole process."""


def run_batches(
    invocation: Invocation,
    plan: Plan,
    count: int,
    progress: Callable[[str], None],
    announce: Callable[[str], None],
) -> dict[str, list[Outcome]]:
    """The outcomes of `count` processes, by test. A test that went wrong is not run again."""
    found: dict[str, list[Outcome]] = {}
    for number in range(count):
        for outcome in _process(invocation, plan, progress):
            found.setdefault(outcome.test, []).append(outcome)
        done = [test for test, outcomes in found.items() if not _repeatable(outcomes[-1])]
        if len(done) == len(found) or EVERY_TEST in found:
            break
        announce(f"process {number + 1} of {count + 1} is done")
        runs = [one.reading.run for each in found.values() for one in each[-1].measured]
        plan = replace(
            plan,
            skip=done,
            quiet_canary_ms=quietest(runs, plan.quiet_canary_ms),
            streams_mb={test: streams_of(each[0].measured) for test, each in found.items()},
        )
    return found


def quietest(runs: list[Run], known_ms: float | None) -> float | None:
    """The canary's best time, for the next process to wait for."""
    times = [run.timings.levels[0].canary_ms for run in runs if run.timings.levels]
    return min([*times, known_ms] if known_ms else times, default=None)


def _process(
    invocation: Invocation, plan: Plan, progress: Callable[[str], None]
) -> Iterator[Outcome]:
    """After a crash, a new process takes over the remaining tests."""
    seen: list[str] = []
    while True:
        with Peer(invocation) as peer:
            try:
                peer.begin(replace(plan, skip=[*plan.skip, *seen]))
                while not isinstance(message := peer.receive(), Done):
                    if isinstance(message, Started):
                        progress(message.test)
                    elif isinstance(message, Outcome):
                        seen.append(message.test)
                        yield message
                return
            except PeerLostError as error:
                crash = peer.crash(error) or Outcome(EVERY_TEST, "crashed", str(error))
        yield crash
        if crash.test == EVERY_TEST:
            return
        seen.append(crash.test)


def _repeatable(outcome: Outcome) -> bool:
    """A recorded file says the same every time, and limits alone leave nothing to record."""
    return outcome.status == "passed" and any(
        one.reading.run.first_call_ms is not None
        and not (one.budget.limits_only or one.reading.run.error or one.reading.run.unfit)
        for one in outcome.measured
    )
