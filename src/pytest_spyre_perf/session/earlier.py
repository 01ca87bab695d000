"""This module runs the extra processes that come before the main one measures.

No conftest is loaded yet, so it must not import numpy, whose settings a conftest may choose.
"""

import math
import time
from contextlib import closing

import msgspec

from ..measure.host.load import Load
from ..text.errors import WHEN_BUSY
from ..workers.batch import run_all
from ..workers.protocol import EVERY_TEST, Assignment, Pairing, TestOutcome
from ..workers.worker import Invocation
from .progress import Progress
from .settings import Settings

_SECOND_LOOK_S = 2.0


class Earlier(msgspec.Struct, frozen=True):
    """This holds what the earlier processes found. `head` has the working tree's outcomes."""

    head: dict[str, list[TestOutcome]] = {}
    pairings: dict[str, list[Pairing]] = {}
    """With --spyre-against, `pairings` holds each attempt to run a test beside the base."""
    notes: list[str] = []
    touched: dict[str, str] = {}
    """`touched` holds the text of each line that the change edited, by `file:line`."""
    refusal: str | None = None
    """`refusal` says why nothing can be recorded."""

    def outcomes(self, test: str) -> list[TestOutcome]:
        """Return a test's outcomes, with the crash of any process that died before reaching it."""
        lost, own = self.head.get(EVERY_TEST, []), self.head.get(test, [])
        fullest = max((len(o) for name, o in self.head.items() if name != EVERY_TEST), default=0)
        return own + ([] if own and len(own) == fullest else lost)


def measure_beforehand(
    invocation: Invocation, settings: Settings, count: int, progress: Progress
) -> Earlier:
    """Run every performance test in `count` processes, one after another."""
    outcomes: dict[str, list[TestOutcome]] = {}
    load: Load | None = Load() if settings.baseline_update else None
    with progress.during("measuring", mid_line=False):
        for number in range(1, count + 1):
            finished = [test for test, each in outcomes.items() if not _recordable(each[-1])]
            if EVERY_TEST in outcomes or (number > 1 and len(finished) == len(outcomes)):
                break
            assignment = Assignment(str(settings.root), skip=finished)
            left = len(outcomes) - len(finished)  # The first process has yet to find the tests.
            with closing(run_all(invocation, assignment)) as messages:
                for message in messages:
                    left -= isinstance(message, TestOutcome)
                    more = f", and {left - 1} more" if left > 1 else ""
                    progress.update(f"process {number} of {count + 1}: {message.test}{more}")
                    if load and load.shares()[0] > settings.thresholds.busy_machine:
                        progress.say(
                            "other programs keep the machine busy, which may spoil this recording"
                        )
                    load = None
                    if isinstance(message, TestOutcome):
                        outcomes.setdefault(message.test, []).append(message)
                        if refusal := _too_busy(message, settings):
                            progress.say(refusal)
                            return Earlier(refusal=refusal)
            progress.say(f"process {number} of {count + 1} is done")
    return Earlier(outcomes)


def _recordable(outcome: TestOutcome) -> bool:
    return outcome.status == "passed" and any(
        one.reading.run.repeatable and not one.budget.limits_only for one in outcome.measured
    )


def _too_busy(outcome: TestOutcome, settings: Settings) -> str | None:
    """Say why a recording must end, if a measurement was crowded out and the crowd remains."""
    queued = max((one.reading.run.timings.queueing for one in outcome.measured), default=0.0)
    spoilt = queued > math.log(settings.thresholds.worst_disturbance)
    if not (settings.baseline_update and spoilt and _recordable(outcome)):
        return None
    load = Load()
    time.sleep(_SECOND_LOOK_S)
    if load.shares()[0] <= settings.thresholds.busy_machine:
        return None
    return (
        f"not recorded: the machine is too busy, and {outcome.test} may have spent "
        f"{-math.expm1(-queued):.0%} of its time waiting for a CPU; {WHEN_BUSY}"
    )
