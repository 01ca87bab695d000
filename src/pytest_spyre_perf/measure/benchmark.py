"""This module takes one workload from its first call to a reading of every instrument."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from msgspec.structs import replace

from ..devices.environment import harmful_settings
from ..model import Process, Reading, Run
from ..rules.metrics import MODES
from ..text.errors import InputError
from .bench import Bench
from .host.scheduler import Scheduler
from .inspection import state
from .instruments import INSTRUMENTS
from .instruments.base import Order, added
from .interference import undisturbed
from .iterators import USED_UP
from .request import Request
from .subject import Subject


class Benchmark:
    """A benchmark is a workload with its instruments. `warmed_up` makes one that can be read."""

    def __init__(self, bench: Bench, request: Request, scheduler: Scheduler) -> None:
        self._bench, self._environment = bench, bench.environment()
        self.subject = Subject(bench, request, scheduler)
        self.instruments = {name: INSTRUMENTS[name](self.subject) for name in MODES[bench.mode]}
        self._state_before: tuple[list[str], list[int]] | None = None

    def read(self, order: Order) -> Reading:
        """Ask each instrument in turn."""
        bench, subject = self._bench, self.subject
        self._state_before = self._state_before or self._state()
        run = Run(
            Process({}),
            self._environment,
            subject.inputs,
            bench.device_source,
            compilation=subject.compilation,
            first_call_ms=subject.first_ms,
            unfit=bench.unfit(),
            notes=tuple(subject.notes),
            captured=subject.captured,
        )
        reading = Reading(run)
        for instrument in self.instruments.values():
            reading = instrument.read(reading, order)
        run = reading.run
        subject.check_inputs_remain(run.samples_ms[-1] if run.samples_ms else subject.call_ms)
        reading = added(
            reading,
            notes=self._remarks(run),
            error=subject.fault() or run.error,
            fallbacks=subject.warnings.fallbacks,
            # Where an earlier measurement compiled the code, its graph breaks are this one's too.
            compilation=run.compilation or (bench.watch.previous if _is_compiled(run) else None),
        )
        return replace(reading, run=bench.ranks.slowest(reading.run)) if bench.ranks else reading

    def _remarks(self, run: Run) -> Iterator[str]:
        if run.elsewhere:
            yield run.uncounted_note
        if self._inputs_matter(run):
            yield (
                "the call mutates or grows its inputs, and later calls differ; restore them with "
                "measure(..., setup=)"
            )
        yield from self.subject.warnings.notes
        yield from harmful_settings(self._bench.device)

    def _state(self) -> tuple[list[str], list[int]] | None:
        workload = self.subject.workload
        return None if workload.setup else state(workload.fn, (workload.args, workload.kwargs))

    def _inputs_matter(self, run: Run) -> bool:
        """Writing to the inputs is usual, as in training. It matters if the work or time moves
        too."""
        before, now = self._state_before, self._state()
        if not now or not before or now == before:
            return False
        varies = bool(run.work and any(op.varies for op in run.work.ops))
        latest_ms = statistics.median(run.samples_ms[-8:] or [0])
        slowed = latest_ms > self._bench.thresholds.worst_disturbance * self.subject.call_ms
        return now[0] != before[0] or varies or slowed or bool(run.drift)


@contextmanager
def warmed_up(bench: Bench, *requests: Request) -> Iterator[list[Benchmark]]:
    """Make benchmarks that are ready to be read, with the host to themselves."""
    if fault := bench.device.fault():
        raise InputError(fault)
    with ExitStack() as stack:
        scheduler = stack.enter_context(closing(Scheduler()))
        stack.enter_context(undisturbed(grad=requests[0].grad))
        benchmarks = [Benchmark(bench, request, scheduler) for request in requests]
        for benchmark in benchmarks:
            benchmark.subject.first_call()
        stack.enter_context(_used_up_iterator_explained())
        stack.enter_context(bench.alone())
        for benchmark in benchmarks:
            benchmark.subject.warm_up()
        yield benchmarks


@contextmanager
def _used_up_iterator_explained() -> Iterator[None]:
    try:
        yield
    except StopIteration:
        raise InputError(USED_UP) from None


def _is_compiled(run: Run) -> bool:
    return bool(run.work and (run.work.plan or run.work.compiled))
