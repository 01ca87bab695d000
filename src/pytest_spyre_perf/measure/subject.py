"""This module makes a workload's first call and warms it up, before any instrument reads it."""

import statistics
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..model import Compilation
from ..text.errors import InputError
from ..text.privacy import first_line
from .bench import Bench
from .collectors.device_warnings import DeviceWarnings
from .collectors.memory_level import Level
from .collectors.op_compiles import OP_COMPILES
from .collectors.work.lines import UserFiles
from .host.scheduler import Scheduler
from .inspection import captured, signature
from .interference import inner_profiler_refused, repeating
from .iterators import Iterators
from .request import Request
from .timer import Timer
from .warmup import SLOW_CALL_MS, until_compiled, warm_up

_SUSPICIOUSLY_FASTER = 30
"""Calls that are this many times shorter than the first may have nothing left to do."""


class Subject:
    """Call `first_call` and then `warm_up`, inside `undisturbed`."""

    def __init__(self, bench: Bench, request: Request, scheduler: Scheduler) -> None:
        self.bench, self.request, self.scheduler = bench, request, scheduler
        self.workload = request.workload
        self.timer = Timer(self.workload, bench.device.synchronize, lambda: bench.probes, scheduler)
        self.warnings = DeviceWarnings()
        self.inputs, self.first_ms, self.op_compile_s = "", 0.0, 0.0
        self.warmup_ms: list[float] = []
        self.notes = list(request.notes)
        self.compilation: Compilation | None = None
        self.captured: dict[str, str] = {}
        self.growth_while_timed = 0, Level(0, 0)
        """This holds how many calls the stopwatch made, and how much memory grew for each."""
        self.earlier_tests = bench.measured
        bench.measured += 1
        self._iterators: Iterators | None = None
        self._output: list[Any] = []

    @property
    def call_ms(self) -> float:
        """Return roughly how long a call takes, going by the warm-up."""
        return statistics.median(self.warmup_ms[-8:] or [self.first_ms])

    def first_call(self) -> None:
        """Make the call that compiles, and time it apart."""
        self.bench.progress("first call")
        OP_COMPILES.listen()
        with self.warnings.first_call(), inner_profiler_refused():
            arguments = self.workload.prepare()
            self.inputs, self.captured = signature(arguments), captured(self.workload.fn)
            self._iterators = Iterators(self.workload, arguments)
            with _data_dependence_explained(self.bench), self.request.explained():
                output, self.first_ms = self.timer.once(arguments)
        self.notes += self.request.check(output)
        self._iterators.check()
        self._output = [output]

    def warm_up(self) -> None:
        """Call until nothing compiles and, where there is a stopwatch, the timings have settled."""
        bench, calls = self.bench, self.request.warmup
        if bench.timed:
            self.timer.make_room()
        self.scheduler.refresh()
        with repeating():
            if not bench.timed:
                self.warmup_ms = until_compiled(self.timer, bench.watch, calls)
            elif bench.ranks:
                self.warmup_ms = bench.ranks.warm_up(
                    self.timer, bench.watch, calls, bench.thresholds
                )
            else:
                cap_s = self.request.max_time_s or bench.max_time_s
                self.warmup_ms = warm_up(
                    self.timer, bench.watch, calls, cap_s, bench.progress, bench.thresholds
                )
        self.scheduler.refresh()
        self.workload.tokens.gaps_ms.clear()
        self.op_compile_s = bench.watch.take_op_seconds()
        self.compilation = bench.watch.take()
        # A slow workload keeps its first output. The others get one more call, in `output`.
        if bench.timed and bench.agreed(min(self.warmup_ms, default=self.first_ms)) < SLOW_CALL_MS:
            self._output = []

    def check_inputs_remain(self, last_call_ms: float) -> None:
        """Raise InputError where the calls have used up an iterator."""
        if self._iterators:
            self._iterators.check(suspicious=_SUSPICIOUSLY_FASTER * last_call_ms < self.first_ms)

    def fault(self) -> str | None:
        """Say why the calls are not those of the intended code, if so."""
        # Under torchrun, no rank may make a call that the others do not.
        call = (lambda: None) if self.bench.ranks else self.workload.call
        return self.bench.device.fault() or self.bench.watch.fell_back(call)

    def output(self) -> Any:
        """Return the workload's output. Called outside `undisturbed`, this lets coverage see it
        run."""
        if self._output:
            return self._output.pop()
        with repeating(), torch.set_grad_enabled(self.request.grad):
            return self.timer.once(self.workload.prepare())[0]


@contextmanager
def _data_dependence_explained(bench: Bench) -> Iterator[None]:
    """On the meta device, say which line asked for data."""
    try:
        yield
    except (RuntimeError, TypeError) as error:
        said = first_line(error, 160)
        if bench.device.kind != "meta" or not any(
            word in said.lower() for word in ("meta", "data-independent", "data-dependent")
        ):
            raise
        files = UserFiles(bench.root)
        stack = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        outside = [line for line in stack if "/torch/" not in line[0]]
        own = next((line for line in reversed(stack) if files[line[0]]), outside[-1])
        places = dict.fromkeys(f"{files.source(x)} ({files.code(x)})" for x in (own, outside[-1]))
        raise InputError(
            f"{', through '.join(places)} needs data, which the meta device does not have: {said}; "
            "take the path that reads no tensor's value, put every tensor on "
            "spyre_profile.device, or use --spyre-work-only on the CPU"
        ) from None
