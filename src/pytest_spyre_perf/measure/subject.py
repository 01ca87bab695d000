"""One workload, from its first call to a reading."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from msgspec import structs

from ..devices.environment import harmful_settings
from ..devices.spyre import tracing_remedy
from ..gate.diagnosis import grows
from ..gate.parts import part_series
from ..gate.traffic import probe_size_mb
from ..model import Compilation, Level, Process, Reading, Run, Series
from ..quantities import format_ms
from ..stats.series import exactly, summarise
from .device_warnings import DeviceWarnings
from .interference import inner_profiler_refused, unpausable
from .meter import Meter, repeating, undisturbed
from .sampling import Goal, Sampler, Turns
from .scheduler import Scheduler
from .timer import Timer
from .tracing import Tracing
from .warmup import warm_up
from .workload import Workload, refuse_lazy, signature, state

_SLOW_CALL_MS = 1000.0
_TOO_SLOW_TO_REPEAT_MS = 200.0
_POINTS = 200


@dataclass(frozen=True)
class Request:
    """What a test asks to have measured."""

    workload: Workload
    warmup: int | None = None
    iterations: int | None = None
    grad: bool = False
    items: float | None = None


class Subject:
    """Use `first_call`, then `warm_up`, then `read` once or more, inside `undisturbed`."""

    def __init__(self, meter: Meter, request: Request, scheduler: Scheduler) -> None:
        self._meter, self._request, self._scheduler = meter, request, scheduler
        self.environment = meter.environment()
        self._timer = Timer(request.workload, meter.device.synchronize, meter.canary, scheduler)
        self._warnings = DeviceWarnings()
        self._tracing = Tracing(meter, request.workload, self._warnings)
        self._inputs, self._first_ms = "", 0.0
        self._curve: list[float] = []
        self._notes: list[str] = []
        self._compilation: Compilation | None = None
        self._output: list[Any] = []
        self.sampler = Sampler(self._timer, meter.watch, scheduler, meter.progress)

    def first_call(self) -> None:
        """The call that compiles, timed apart."""
        workload = self._request.workload
        self._meter.progress("first call")
        with self._warnings.first_call(), inner_profiler_refused():
            arguments = workload.prepare()
            self._inputs, before = signature(arguments), state(workload.fn, arguments)
            output, self._first_ms = self._timer.once(arguments)
        refuse_lazy(output)
        self._output = [output]
        if workload.setup is None and state(workload.fn, arguments) != before:
            self._notes.append(
                "the call mutates or grows its inputs, so later calls may do different work; "
                "restore them with measure(..., setup=)"
            )

    def warm_up(self) -> None:
        """Call until nothing compiles and the timings have settled."""
        meter, calls = self._meter, self._request.warmup
        self._scheduler.refresh()
        with repeating():
            if meter.ranks:
                self._curve = meter.ranks.warm_up(self._timer, meter.watch, calls)
            else:
                self._curve = warm_up(
                    self._timer, meter.watch, calls, meter.max_time_s, meter.progress
                )
        self._scheduler.refresh()
        self._compilation = meter.watch.take()
        # A slow workload keeps its first output. The others get one more call, in `output`.
        if meter.agreed(min(self._curve, default=self._first_ms)) < _SLOW_CALL_MS:
            self._output = []

    def read(
        self,
        goal: Goal,
        folder: Path,
        parts: Sequence[str] = (),
        *,
        fine: Callable[[Run], bool] | None = None,
        turns: Turns | None = None,
    ) -> Reading:
        """Sample, adding to any earlier samples, then trace into `folder`."""
        meter = self._meter
        goal = replace(
            goal,
            quiet_canary_ms=min(goal.quiet_canary_ms, meter.quiet_canary_ms),
            fine=(lambda timings: fine(self._run(timings))) if fine else None,
            iterations=self._request.iterations,
            max_time_s=meter.max_time_s,
        )
        taken: list[Level] = []
        # A set number of calls leaves none to spare for a probe.
        may_probe = not (meter.ranks or turns or goal.iterations or self.sampler.stream_mb)
        if may_probe and goal.stream_mb:
            self.sampler.restart_beside_stream(goal.stream_mb)
        with repeating():
            if meter.ranks:
                call_ms = statistics.median(self._curve[-8:] or [self._first_ms])
                self.sampler.exactly(meter.ranks.count(goal, call_ms))
            elif not turns or not (taken := self.sampler.in_turns(turns)):
                self.sampler.until(goal)
        error = self.fault()
        if not self.sampler.windows:
            return self._shared(Reading(structs.replace(self._run(Process({})), error=error)))
        timings, samples = self.sampler.timings()
        meter.quiet_canary_ms = min(meter.quiet_canary_ms, timings.levels[0].canary_ms)
        self._tracing.capture(folder, timings)
        run = structs.replace(
            self._finished(timings, parts),
            samples_ms=_thinned(samples),
            turns=tuple(taken),
            steady=not self.sampler.drift,
            error=error,
        )
        quick = timings.metrics["wall"].value < _TOO_SLOW_TO_REPEAT_MS
        if may_probe and goal.stream_mb is None and quick and (size_mb := probe_size_mb(run)):
            return self.read(replace(goal, stream_mb=size_mb), folder, parts, fine=fine)
        return self._shared(self._tracing.reading(run))

    def fault(self) -> str | None:
        """Why the samples are not those of the intended code, if so."""
        if self._meter.ranks:  # No rank may make a call that the others do not.
            fell_back = self._meter.watch.fell_back(lambda: None)
        else:
            fell_back = self._meter.watch.fell_back(self._request.workload.call)
        if fell_back or self.sampler.windows:
            return fell_back
        return f"every call recompiled: {self.sampler.recompiles[-1]}; keep that value fixed"

    def output(self) -> Any:
        """What the workload returns. Called outside `undisturbed`, coverage sees the workload."""
        if self._output:
            return self._output.pop()
        with repeating(), torch.set_grad_enabled(self._request.grad):
            return self._timer.once(self._request.workload.prepare())[0]

    def _shared(self, reading: Reading) -> Reading:
        ranks = self._meter.ranks
        return structs.replace(reading, run=ranks.slowest(reading.run)) if ranks else reading

    def _run(self, timings: Process) -> Run:
        source = self._meter.device_source
        # Sampling gives an estimate of device time, which a trace makes needless.
        kept = ("wall", "cpu", "device") if source == "estimated" else ("wall", "cpu")
        levels = tuple(
            structs.replace(level, values={name: level.values[name] for name in kept})
            for level in timings.levels
        )
        metrics = {name: series for name, series in timings.metrics.items() if name in kept}
        blocks = {n: b for n, b in timings.blocks.items() if n in kept or n not in timings.metrics}
        return Run(
            structs.replace(timings, metrics=metrics, levels=levels, blocks=blocks),
            self.environment,
            self._inputs,
            source,
            items=self._request.items,
            first_call_ms=self._first_ms,
            warmup_ms=_thinned(self._curve),
            unfit=self._meter.device.unfit() or unpausable(),
        )

    def _finished(self, timings: Process, parts: Sequence[str]) -> Run:
        run, profile, compilation = self._run(timings), self._tracing.profile, self._compilation
        metrics = dict(run.timings.metrics)
        if compilation:
            metrics["compile"] = exactly(compilation.seconds)
        elif profile and any("Compiled" in entry.name for entry in profile.entries):
            # Compiled by an earlier measurement: its graph breaks are this one's too.
            compilation = self._meter.watch.previous
        if profile:
            metrics |= part_series(profile, parts)
            if profile.device_samples_ms and not profile.loss and run.device_source == "traced":
                metrics["device"] = summarise(profile.device_samples_ms)
            if profile.memory_mb is not None:
                metrics["memory"] = exactly(profile.memory_mb)
        cached = bool(self._compilation and self._compilation.cached)
        return structs.replace(
            run,
            timings=structs.replace(run.timings, metrics=metrics, compile_cached=cached),
            profile=profile,
            compilation=compilation,
            fallbacks=self._warnings.fallbacks,
            notes=tuple(dict.fromkeys(self._remarks(metrics["wall"]))),
        )

    def _remarks(self, wall: Series) -> Iterator[str]:
        meter, profile = self._meter, self._tracing.profile
        yield from self._notes
        for recompile in self.sampler.recompiles[:3]:
            yield f"recompiled after warm-up, and kept out of the samples: {recompile}"
        if profile and grows(profile) and not self._notes and not self._request.workload.setup:
            yield "tensor memory grows with each call; reset what is kept with measure(..., setup=)"
        if meter.device_source == "estimated":
            on_spyre = meter.device.kind == "spyre"
            remedy = f"; to trace it, {tracing_remedy(torch.__version__)}" if on_spyre else ""
            yield f"device time is estimated: this build cannot trace {meter.device.label}{remedy}"
        elif meter.device_source and profile and not profile.kernels and not profile.loss:
            yield (
                f"the workload launched nothing on the {meter.device.label} card; move the model "
                "and its inputs to spyre_profile.device"
            )
        if wall.count < 5 and not self._request.iterations:
            yield f"only {wall.count} samples of {format_ms(wall.value)} fitted in the time allowed"
        yield from self._warnings.notes
        yield from self._tracing.notes
        yield from harmful_settings(meter.device)


@contextmanager
def warmed_up(meter: Meter, *requests: Request) -> Iterator[list[Subject]]:
    """Subjects that are ready to be read, with the host to themselves."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(closing(Scheduler()))
        stack.enter_context(undisturbed(grad=requests[0].grad))
        subjects = [Subject(meter, request, scheduler) for request in requests]
        for subject in subjects:
            subject.first_call()
        stack.enter_context(meter.alone())
        for subject in subjects:
            subject.warm_up()
        yield subjects


def _thinned(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values[:: len(values) // _POINTS + 1])
