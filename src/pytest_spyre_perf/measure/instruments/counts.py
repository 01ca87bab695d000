"""The counts: what one call does, op by op and line by line."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ...model import Reading, Run, Work
from ...text.errors import InputError
from ...text.privacy import first_line
from ..collectors.op_compiles import OP_COMPILES
from ..collectors.work.counter import WorkCounter
from ..interference import repeating
from ..subject import Subject
from .base import Instrument, Order, added


class Counts(Instrument):
    """It counts once, since another reading would find the same."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._counter: WorkCounter | None = None
        self._work: Work | None = None
        self._notes: list[str] = []

    def read(self, reading: Reading, order: Order) -> Reading:
        counter = self._counter or self._count(reading.run, order)
        elsewhere = "on another thread" if counter.uses_threads else None
        return added(reading, notes=self._notes, work=self._work, elsewhere=elsewhere)

    def _count(self, run: Run, order: Order) -> WorkCounter:
        bench = self.bench
        bench.progress("counting its work")
        compiled = OP_COMPILES.user_code_is_compiled()
        counter = WorkCounter(self.subject.workload, bench.device, bench.root, compiled=compiled)
        with self._watched():
            self._work = counter.count()
        wanted = self._work is not None and order.needs_price(replace(run, work=self._work))
        if bench.agreed(wanted) and self._work:
            with self._watched():
                self._work = counter.priced(
                    self._work,
                    bench.agreed(self.subject.call_ms),
                    wait_for_each=bench.device_source != "traced",
                )
        self._counter = counter
        return counter

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            with repeating(), self.bench.watch.looking_away():
                yield
        except (InputError, StopIteration):
            raise
        except Exception as error:  # If it is the workload's own, the next call raises it again.
            self._notes.append(
                f"its work was not counted: a call with each op watched, and with torch.compile "
                f"off, raised {type(error).__name__}: {first_line(error, 160)}"
            )
