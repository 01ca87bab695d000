"""One workload, from its first call to a reading."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from ..devices.environment import harmful_settings
from ..devices.spyre import tracing_remedy
from ..model import Compilation, Process, Reading, Run, Series
from ..rules.metrics import DEVICE, PER_TOKEN, WALL
from ..rules.thresholds import THRESHOLDS
from ..stats.series import exactly, summarise
from ..stats.windows import Samples
from ..text.errors import InputError
from ..text.quantities import format_ms
from ..traces.parts import part_series
from .collectors.device_warnings import DeviceWarnings
from .collectors.op_compiles import OP_COMPILES
from .counting import Counting, data_dependence_explained
from .host.scheduler import Scheduler
from .inspection import signature, state
from .instruments import Instruments, repeating, undisturbed
from .interference import inner_profiler_refused
from .request import Request
from .sampling import Sampler, Turns
from .timer import Timer
from .tracing import Tracing
from .warmup import SLOW_CALL_MS, longest_surplus, until_compiled, warm_up

_POINTS = 200
"""How many samples a run keeps for its charts."""


class Benchmark:
    """Use `first_call`, then `warm_up`, then `read` once or more, inside `undisturbed`."""

    def __init__(self, instruments: Instruments, request: Request, scheduler: Scheduler) -> None:
        self._instruments, self._request, self._scheduler = instruments, request, scheduler
        self.environment = instruments.environment()
        self._timer = Timer(
            request.workload, instruments.device.synchronize, lambda: instruments.probes, scheduler
        )
        self._warnings = DeviceWarnings()
        self._tracing = Tracing(instruments, request.workload, self._warnings)
        self.counting = Counting(instruments, request.workload)
        self._inputs, self._first_ms = "", 0.0
        self._children = self._op_compile_s = 0.0
        self._curve: list[float] = []
        self._notes = list(request.notes)
        self._state: tuple[list[str], list[int]] | None = None
        self._compilation: Compilation | None = None
        self._output: list[Any] = []
        self.sampler = Sampler(self._timer, instruments.watch, scheduler, instruments.progress)

    @property
    def call_ms(self) -> float:
        """Roughly, from warm-up."""
        return statistics.median(self._curve[-8:] or [self._first_ms])

    def first_call(self) -> None:
        """The call that compiles, timed apart."""
        workload = self._request.workload
        self._instruments.progress("first call")
        OP_COMPILES.listen()
        with self._warnings.first_call(), inner_profiler_refused():
            arguments = workload.prepare()
            self._inputs = signature(arguments)
            with data_dependence_explained(self._instruments), self._request.explained():
                output, self._first_ms = self._timer.once(arguments)
        self._notes += self._request.check(output)
        self._output = [output]

    def warm_up(self) -> None:
        """Call until nothing compiles and the timings have settled."""
        instruments, calls = self._instruments, self._request.warmup
        if not instruments.work_only:
            self._timer.make_room()
        self._scheduler.refresh()
        with repeating():
            if instruments.work_only:
                self._curve = until_compiled(self._timer, instruments.watch, calls)
            elif instruments.ranks:
                self._curve = instruments.ranks.warm_up(self._timer, instruments.watch, calls)
            else:
                self._curve = warm_up(
                    self._timer,
                    instruments.watch,
                    calls,
                    self._request.max_time_s or instruments.max_time_s,
                    instruments.progress,
                )
        self._scheduler.refresh()
        self._request.workload.tokens.gaps_ms.clear()
        self._state = self._state_now()
        self._op_compile_s = instruments.watch.take_op_seconds()
        self._compilation = instruments.watch.take()
        # A slow workload keeps its first output. The others get one more call, in `output`.
        if (
            not instruments.work_only
            and instruments.agreed(min(self._curve, default=self._first_ms)) < SLOW_CALL_MS
        ):
            self._output = []

    def read(
        self, seconds: float, folder: Path, parts: Sequence[str] = (), turns: Turns | None = None
    ) -> Reading:
        """Sample for about `seconds`, adding to any earlier samples, then trace into `folder`."""
        instruments, sampler = self._instruments, self.sampler
        self._timer.interrupted()
        with repeating():
            if turns and not instruments.work_only:
                sampler.in_turns(turns)
            if not (sampler.turns or instruments.work_only):
                self._sample(seconds)
        run = Run(
            Process({}),
            self.environment,
            self._inputs,
            instruments.device_source,
            op_compile_s=self._op_compile_s,
            work=self.counting.work,
            items=self._request.items,
            first_call_ms=self._first_ms,
            warmup_ms=_thinned(self._curve),
            took_turns=bool(sampler.turns),
            steady=not sampler.drift,
            error=self.fault(),
            unfit=instruments.unfit(),
        )
        size = run.work.size if run.work else 0
        if sampler.windows:
            run = self._with_timings(run)
            self._tracing.capture(folder, run.timings.metrics[WALL].value, size)
            run = self._with_trace(run, parts)
        elif instruments.work_only:
            if run.work and run.work.compiled and run.work.total_ms:  # Its kernels give the price.
                self._tracing.capture(folder, self.call_ms, size)
            run = replace(self._with_trace(run, ()), timings=Process({}))
        run = replace(run, error=instruments.device.fault() or run.error)
        if instruments.ranks:
            run = instruments.ranks.slowest(run)
        return self._tracing.reading(run)

    def fault(self) -> str | None:
        """Why the samples are not those of the intended code, if so."""
        # Under torchrun, no rank may make a call that the others do not.
        call = (lambda: None) if self._instruments.ranks else self._request.workload.call
        fell_back = self._instruments.device.fault() or self._instruments.watch.fell_back(call)
        if fell_back or self._instruments.work_only or not self.sampler.always_recompiles:
            return fell_back
        return f"every call recompiled: {self.sampler.recompiles[-1]}; keep that value fixed"

    def output(self) -> Any:
        """What the workload returns. Called outside `undisturbed`, coverage sees the workload."""
        if self._output:
            return self._output.pop()
        with repeating(), torch.set_grad_enabled(self._request.grad):
            return self._timer.once(self._request.workload.prepare())[0]

    def _sample(self, seconds: float) -> None:
        ranks = self._instruments.ranks
        cap_s = self._request.max_time_s or self._instruments.max_time_s
        count = self._request.iterations
        if ranks:
            fitting = ranks.count(min(seconds, cap_s or seconds), self.call_ms)
            self.sampler.in_step(count or max(1 if cap_s else THRESHOLDS.least_samples, fitting))
        elif count:
            self.sampler.for_count(count, cap_s)
        else:
            self.sampler.for_time(seconds, cap_s, longest_surplus(self._curve))
            taken = sum(len(window.samples_ms[WALL]) for window in self.sampler.windows)
            self.sampler.for_count(self._request.least_samples - taken, None)

    def _with_timings(self, run: Run) -> Run:
        (timings, self._children), samples = self.sampler.timings(), self.sampler.samples()
        single = samples
        if self._timer.batch > 1:
            with repeating():
                window = self._timer.single_calls()
            single = Samples([window], WALL, threaded=self._timer.parallel)
        p95, unqueued = np.quantile([single.raw, single.unqueued], 0.95, axis=1).tolist()
        metrics = timings.metrics | {WALL: replace(timings.metrics[WALL], p95=p95)}
        if PER_TOKEN in metrics:  # Its percentiles are of single tokens.
            p50, p95 = np.quantile(self._request.workload.tokens.gaps_ms, [0.5, 0.95]).tolist()
            metrics[PER_TOKEN] = replace(metrics[PER_TOKEN], p50=p50, p95=p95)
        blocks = dict(timings.blocks)
        if run.device_source == "traced":  # Sampling only estimates what the trace will measure.
            del metrics[DEVICE], blocks[DEVICE]
        return replace(
            run,
            timings=replace(timings, metrics=metrics, blocks=blocks),
            samples_ms=_thinned(samples.raw.tolist(), 2 * self._request.least_samples),
            unqueued_p95_ms=unqueued,
        )

    def _with_trace(self, run: Run, parts: Sequence[str]) -> Run:
        profile, compilation = self._tracing.profile, self._compilation
        metrics = dict(run.timings.metrics)
        if compilation:
            metrics["compile"] = exactly(compilation.seconds)
        elif profile and any("Compiled" in entry.name for entry in profile.entries):
            # Compiled by an earlier measurement: its graph breaks are this one's too.
            compilation = self._instruments.watch.previous
        if profile:
            metrics |= part_series(profile, parts)
            if profile.device_samples_ms and not profile.loss and run.device_source == "traced":
                metrics[DEVICE] = summarise(profile.device_samples_ms)
            if profile.memory_mb is not None:
                metrics["memory"] = exactly(profile.memory_mb)
        cached = bool(self._compilation and self._compilation.cached)
        own_plan = self._instruments.own_cache and run.environment.plans_vary
        return replace(
            run,
            timings=replace(run.timings, metrics=metrics, compile_cached=cached, own_plan=own_plan),
            profile=profile,
            too_large=self._tracing.too_large,
            elsewhere=self._elsewhere,
            compilation=compilation,
            fallbacks=self._warnings.fallbacks,
            notes=tuple(dict.fromkeys(self._remarks(metrics.get(WALL)))),
        )

    def _remarks(self, wall: Series | None) -> Iterator[str]:
        instruments, profile = self._instruments, self._tracing.profile
        label = instruments.device.label
        yield from self._notes
        yield from self._on_sampling(wall) if wall else ()
        yield from self.counting.notes
        if self._elsewhere:
            yield f"part of the call runs {self._elsewhere}, whose ops and memory are not counted"
        if self._inputs_matter():
            yield (
                "the call mutates or grows its inputs, and later calls differ; restore them with "
                "measure(..., setup=)"
            )
        elif profile and profile.grows and not self._request.workload.setup:
            yield "tensor memory grows with each call; reset what is kept with measure(..., setup=)"
        if instruments.device_source == "estimated":
            on_spyre = instruments.device.kind == "spyre"
            remedy = f"; to trace it, {tracing_remedy(torch.__version__)}" if on_spyre else ""
            said = instruments.profiler.refusal
            remedy = f"; its profiler said {said!r}" if said else remedy
            yield f"device time is estimated: this build cannot trace {label}{remedy}"
        elif instruments.device_source and profile and not profile.kernels and not profile.loss:
            yield (
                f"the workload launched nothing on the {label} card; move the model "
                "and its inputs to spyre_profile.device"
            )
        yield from self._warnings.notes
        yield from self._tracing.notes
        yield from harmful_settings(instruments.device)

    @property
    def _elsewhere(self) -> str | None:
        if self._children > THRESHOLDS.own_load:
            return "in another process"
        return "on another thread" if self.counting.uses_threads else None

    def _state_now(self) -> tuple[list[str], list[int]] | None:
        workload = self._request.workload
        return None if workload.setup else state(workload.fn, (workload.args, workload.kwargs))

    def _inputs_matter(self) -> bool:
        """Writing to them is usual, as in a training step, unless the work or time moves too."""
        now, work = self._state_now(), self.counting.work
        if not now or not self._state or now == self._state:
            return False
        varies = bool(work and any(op.varies for op in work.ops))
        latest = self.sampler.samples().usual[-8:].tolist() if self.sampler.windows else [0]
        slowed = statistics.median(latest) > THRESHOLDS.worst_disturbance * self.call_ms
        return now[0] != self._state[0] or varies or slowed or bool(self.sampler.drift)

    def _on_sampling(self, wall: Series) -> Iterator[str]:
        sampler, samples = self.sampler, self.sampler.samples()
        if sampler.recompiles_recur:
            yield f"it keeps recompiling, which counts in its time: {sampler.recompiles[-1]}"
        for recompile in () if sampler.recompiles_recur else sampler.recompiles:
            yield f"recompiled after warm-up, and kept out of the samples: {recompile}"
        if samples.added.per_call > 0.15 * wall.value:
            yield f"long calls recur, and add {format_ms(samples.added.per_call)} to the average"
        elif samples.undecided > THRESHOLDS.worth_waiting:
            surplus = format_ms(samples.added.undecided * self._timer.batch)
            yield f"one call took {surplus} longer, and sampling ended before that could recur"
        if sampler.leaves_thread_running:
            yield "a thread keeps running between calls; what it costs them counts as theirs"
        if self._children > THRESHOLDS.own_load:
            yield (
                f"child processes used about {format_ms(self._children * wall.value)} of CPU a "
                "call, which CPU time does not count"
            )
        if wall.count < THRESHOLDS.least_samples and not self._request.iterations:
            yield f"only {wall.count} samples of {format_ms(wall.value)} fitted in the time allowed"


@contextmanager
def warmed_up(instruments: Instruments, *requests: Request) -> Iterator[list[Benchmark]]:
    """Benchmarks that are ready to be read, with the host to themselves."""
    if fault := instruments.device.fault():
        raise InputError(fault)
    with ExitStack() as stack:
        scheduler = stack.enter_context(closing(Scheduler()))
        stack.enter_context(undisturbed(grad=requests[0].grad))
        benchmarks = [Benchmark(instruments, request, scheduler) for request in requests]
        for benchmark in benchmarks:
            benchmark.first_call()
        stack.enter_context(instruments.alone())
        for benchmark in benchmarks:
            benchmark.warm_up()
        yield benchmarks


def _thinned(values: Sequence[float], room: int = 0) -> tuple[float, ...]:
    return tuple(
        float(f"{value:.5g}") for value in values[:: len(values) // max(_POINTS, room) + 1]
    )
