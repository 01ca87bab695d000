"""Measurements that get no verdict in this process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..gate.budget import Budget
from ..measure.benchmark import warmed_up
from ..measure.request import Request
from ..model import Reading
from ..rules.thresholds import THRESHOLDS
from ..stats.interval import Estimate
from .measurements import Finding, Measurements
from .session import Session


class Unjudged(Measurements):
    """They are only taken: for a script, or in an extra process for its parent."""

    def conclude(self, why_not_passed: str | None, own: Sequence[Budget] = ()) -> list[Finding]:
        self.concluded = True
        return []

    def close(self) -> None:
        parent = self.session.parent
        if not (parent and parent.assignment.keep_traces):
            super().close()

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        session = self.session
        turns = session.parent.turns(budget.name, session.has_room) if session.parent else None
        with warmed_up(session.instruments, request) as (benchmark,):
            benchmark.counting.count()
            settings = session.settings
            wanted = settings.baseline_update or bool(settings.against) or not session.is_extra
            benchmark.counting.price(benchmark.call_ms, wanted=wanted)
            reading = benchmark.read(
                THRESHOLDS.sampling_s, self._next_folder(), budget.parts, turns
            )
        return benchmark.output(), reading


class Scripted(Unjudged):
    """A script has no tests, so each measurement stands alone and a name may come again."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "")

    @contextmanager
    def _claimed(self, name: str | None) -> Iterator[Budget]:
        self.names, self.measured, self.compared = [], [], []
        self.session.instruments.watch.begin_test(keep_compiled=True)
        try:
            with super()._claimed(name) as budget:
                yield budget
        finally:
            self.close()


class Disabled(Unjudged):
    """--spyre-disable: each workload is called once."""

    def compare(
        self, candidate: Request, reference: Request, least: float | None, name: str | None
    ) -> Estimate | None:
        candidate.call_once()
        reference.call_once()
        return None

    def _measure(self, request: Request, budget: Budget) -> tuple[Any, Reading | None]:
        return request.call_once(), None
