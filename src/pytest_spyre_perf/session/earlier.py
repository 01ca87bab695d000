"""The processes that run before this one. As no conftest is loaded yet, numpy must not be."""

from collections.abc import Sequence

import msgspec

from ..workers.batch import Batches
from ..workers.protocol import EVERY_TEST, Assignment, Outcome
from ..workers.worker import Invocation
from .loop import Known, gather
from .progress import Progress
from .settings import Settings


class Earlier(msgspec.Struct, frozen=True):
    """Their outcomes, by test."""

    head: dict[str, list[Outcome]] = {}
    base: dict[str, list[Outcome]] = {}
    notes: list[str] = []
    touched: dict[str, str] = {}
    """The text of each line that the change edited, by `file:line`."""

    def outcomes(self, test: str) -> list[Outcome]:
        """A process that died outside any test counts against those that it did not reach."""
        lost, own = self.head.get(EVERY_TEST, []), self.head.get(test, [])
        fullest = max((len(o) for name, o in self.head.items() if name != EVERY_TEST), default=0)
        return own + ([] if own and len(own) == fullest else lost)

    def encode(self) -> bytes:
        """For an xdist worker."""
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Earlier":
        """The reverse of `encode`."""
        return msgspec.json.decode(data, type=cls)


def measure_beforehand(
    invocation: Invocation, settings: Settings, count: int, progress: Progress
) -> Earlier:
    """Run every performance test in `count` processes, one after another."""
    batches = Batches(invocation, Assignment(str(settings.root)), progress.update)

    def one_process(tests: Sequence[str] | None) -> dict[str, Known]:
        batches.run(tests)
        progress.say(f"process {batches.finished} of {count + 1} is done")
        over = EVERY_TEST in batches.outcomes
        return {
            test: Known(batches.finished, not over and _recordable(outcomes[-1]))
            for test, outcomes in batches.outcomes.items()
        }

    with progress.during("measuring", mid_line=False), batches:
        gather(one_process(None), one_process, (count,))
    return Earlier(batches.outcomes)


def _recordable(outcome: Outcome) -> bool:
    return outcome.status == "passed" and any(
        one.reading.run.repeatable and not one.budget.limits_only for one in outcome.measured
    )
