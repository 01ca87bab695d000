"""This instrument counts what one call does, by op and by line. Compiled code gives its plan."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ...model import Reading, Run, Work
from ...rules.metrics import MODES
from ...stats.work import merged
from ...text.errors import InputError
from ...text.privacy import first_line
from ..collectors.op_compiles import OP_COMPILES
from ..collectors.work.counter import WorkCounter
from ..collectors.work.wrapper import UnreadablePlanError
from ..interference import repeating
from ..subject import Subject
from .base import Instrument, Order, added, launched_nothing


class Counts(Instrument):
    """The work is counted once, since another reading would find the same."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._counter: WorkCounter | None = None
        self._work: Work | None = None
        self._notes: list[str] = []
        self._unread_plan: str | None = None

    def read(self, reading: Reading, order: Order) -> Reading:
        counter = self._counter or self._count(reading.run, order)
        reading = added(reading, notes=self._notes, work=self._work, elsewhere=counter.elsewhere)
        # Where the card is traced, its kernels tell this more surely than the ops do.
        is_card = self.bench.device.kind not in ("cpu", "meta")
        untraced_card = is_card and self.bench.device_source != "traced"
        if untraced_card and self._work and counter.stays_on_the_host:
            reading = added(reading, error=launched_nothing(self.bench.device))
        if why := self._unread_plan:
            said = f"its plan cannot be read, because {why}"
            if self.bench.mode == "compile":
                return added(reading, error=f"{said}; time this test instead")
            return added(reading, notes=[f"{said}, so it has no counts"], unread_plan=True)
        return replace(reading, generated_code=tuple(_saved_code(counter, order.folder)))

    def _count(self, run: Run, order: Order) -> WorkCounter:
        bench = self.bench
        bench.progress("counting its work")
        compiled = OP_COMPILES.user_code_is_compiled()
        counter = WorkCounter(self.subject.workload, bench.device, bench.root, compiled=compiled)
        with self._watched(counter):
            self._work = counter.count()
        wanted = self._work is not None and order.needs_price(replace(run, work=self._work))
        if bench.agreed(wanted) and self._work:
            with self._watched(counter):
                if bench.computes:
                    call_ms, traced = self.subject.call_ms, bench.device_source == "traced"
                    self._work = counter.priced(
                        self._work, bench.agreed(call_ms), wait_for_each=not traced
                    )
                    if "trace" in MODES[bench.mode]:  # Only the trace measures the peak.
                        self._work = replace(self._work, at_peak=counter.lines_at_peak())
                else:
                    self._work = merged([self._work, counter.count()])
        self._counter = counter
        return counter

    @contextmanager
    def _watched(self, counter: WorkCounter) -> Iterator[None]:
        try:
            with repeating(), self.bench.watch.looking_away():
                yield
        except (InputError, StopIteration):
            raise
        except UnreadablePlanError as error:
            self._unread_plan = first_line(error)
        except Exception as error:  # If it is the workload's own, the next call raises it again.
            said = f"a call with each op watched raised {type(error).__name__}: "
            said += first_line(error, 160)
            if counter.runs_compiled_code and self._work is None:
                self._unread_plan = said
            else:
                self._notes.append(f"its work was not counted: {said}")


def _saved_code(counter: WorkCounter, folder: Path) -> Iterator[str]:
    """A folder that cannot be written costs only these attachments."""
    with suppress(OSError):
        for number, graph in enumerate(counter.graphs):
            folder.mkdir(parents=True, exist_ok=True)
            (path := folder / f"graph_{number}.py").write_text(graph.source)
            yield str(path)
