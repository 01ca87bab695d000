"""This instrument times many calls by the wall and CPU clocks, with the profiler off."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from ...model import Process, Reading, Series
from ...rules.metrics import DEVICE, PER_TOKEN, WALL
from ...stats.series import exactly
from ...stats.windows import Samples
from ...text.quantities import format_ms
from ..collectors.memory_level import level
from ..interference import repeating
from ..sampling import Sampler
from ..subject import Subject
from ..warmup import longest_surplus
from .base import Instrument, Order, added

_POINTS = 200
"""A run keeps this many samples for its charts."""


class Stopwatch(Instrument):
    """Each reading adds to the samples of the earlier ones."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        bench = self.bench
        self.sampler = Sampler(
            subject.timer, bench.watch, subject.scheduler, bench.progress, bench.thresholds
        )

    def fault(self) -> str | None:
        """Return an error if every sampled call compiled again."""
        if not self.sampler.always_recompiles:
            return None
        return f"every call recompiled: {self.sampler.recompiles[-1]}; keep that value fixed"

    def read(self, reading: Reading, order: Order) -> Reading:
        subject, sampler = self.subject, self.sampler
        subject.timer.interrupted()
        with repeating(), self._heap_watched():
            if order.turns:
                sampler.in_turns(order.turns)
            if not sampler.turns:
                self._sample(order.seconds)
        reading = added(
            reading, error=self.fault() or reading.run.error, warmup_ms=_thinned(subject.warmup_ms)
        )
        if not sampler.windows:
            return reading
        timings, children = sampler.timings()
        p95, unqueued_p95 = self._tails()
        timings = self._finished(timings, p95)
        in_children = children > self.bench.thresholds.own_load
        return added(
            reading,
            {**reading.run.timings.metrics, **dict(self._one_off_figures(timings.metrics[WALL]))},
            self._remarks(timings.metrics[WALL], children if in_children else 0),
            timings=timings,
            samples_ms=_thinned(sampler.samples().raw.tolist(), 2 * subject.request.least_samples),
            unqueued_p95_ms=unqueued_p95,
            took_turns=bool(sampler.turns),
            drift=sampler.drift,
            elsewhere="in another process" if in_children else reading.run.elsewhere,
        )

    @contextmanager
    def _heap_watched(self) -> Iterator[None]:
        """Tell the leak instrument how memory grew over these calls, which costs it nothing."""
        before = level(self.bench.target)
        yield
        samples = sum(len(window.samples_ms[WALL]) for window in self.sampler.windows)
        calls = max(1, samples * self.subject.timer.batch)
        growth = level(self.bench.target).growth_since(before, calls)
        self.subject.growth_while_timed = calls, growth

    def _sample(self, seconds: float) -> None:
        subject, ranks, request = self.subject, self.bench.ranks, self.subject.request
        cap_s = request.max_time_s or self.bench.max_time_s
        if ranks:
            fitting = ranks.count(min(seconds, cap_s or seconds), subject.call_ms)
            least = 1 if cap_s else self.bench.thresholds.least_samples
            self.sampler.in_step(request.iterations or max(least, fitting))
        elif request.iterations:
            self.sampler.for_count(request.iterations, cap_s)
        else:
            self.sampler.for_time(seconds, cap_s, longest_surplus(subject.warmup_ms))
            taken = sum(len(window.samples_ms[WALL]) for window in self.sampler.windows)
            self.sampler.for_count(request.least_samples - taken, None)

    def _tails(self) -> list[float]:
        """Return the 95th percentile of single calls, with and without their waiting for a CPU."""
        timer, single = self.subject.timer, self.sampler.samples()
        if timer.batch > 1:
            with repeating():
                window = timer.single_calls()
            single = Samples([window], WALL, self.bench.thresholds, threaded=timer.parallel)
        return list(np.quantile([single.raw, single.unqueued], 0.95, axis=1).tolist())

    def _finished(self, timings: Process, p95_ms: float) -> Process:
        subject, bench, wall = self.subject, self.bench, timings.metrics[WALL]
        calls = wall.count * subject.timer.batch
        metrics = timings.metrics | {WALL: replace(wall, p95=p95_ms, count=calls)}
        if PER_TOKEN in metrics:  # Its percentiles are of single tokens.
            p50, p95 = np.quantile(subject.workload.tokens.gaps_ms, [0.5, 0.95]).tolist()
            metrics[PER_TOKEN] = replace(metrics[PER_TOKEN], p50=p50, p95=p95)
        blocks = dict(timings.blocks)
        if bench.device_source == "traced":  # Sampling only estimates what the trace will measure.
            del metrics[DEVICE], blocks[DEVICE]
        return replace(
            timings,
            metrics=metrics,
            blocks=blocks,
            build_s=subject.compilation.build_s if subject.compilation else 0.0,
            earlier_tests=subject.earlier_tests,
            own_plan=bench.environment().plans_vary,
        )

    def _one_off_figures(self, wall: Series) -> Iterator[tuple[str, Series]]:
        subject = self.subject
        yield "first_call", exactly(subject.first_ms)
        if subject.compilation:
            yield "compile", exactly(subject.compilation.seconds)
        if subject.op_compile_s:
            yield "op_compile", exactly(subject.op_compile_s)
        if items := subject.request.items:
            yield "throughput", exactly(min(1e15, items / max(wall.value, 1e-9) * 1e3))

    def _remarks(self, wall: Series, children: float) -> Iterator[str]:
        sampler, samples, thresholds = self.sampler, self.sampler.samples(), self.bench.thresholds
        if sampler.recompiles_recur:
            yield f"it keeps recompiling, which counts in its time: {sampler.recompiles[-1]}"
        for recompile in () if sampler.recompiles_recur else sampler.recompiles:
            yield f"recompiled after warm-up, and kept out of the samples: {recompile}"
        if samples.added.per_call > 0.15 * wall.value:
            yield f"long calls recur, and add {format_ms(samples.added.per_call)} to the average"
        elif samples.undecided > thresholds.worth_waiting:
            surplus = format_ms(samples.added.undecided * self.subject.timer.batch)
            yield f"one call took {surplus} longer, and sampling ended before that could recur"
        if sampler.leaves_thread_running:
            yield "a thread keeps running between calls; what it costs them counts as theirs"
        if children:
            yield (
                f"child processes used about {format_ms(children * wall.value)} of CPU a call, "
                "which CPU time does not count"
            )
        if wall.count < thresholds.least_samples and not self.subject.request.iterations:
            yield f"only {wall.count} samples of {format_ms(wall.value)} fitted in the time allowed"


def _thinned(values: Sequence[float], room: int = 0) -> tuple[float, ...]:
    step = len(values) // max(_POINTS, room) + 1
    return tuple(float(f"{value:.5g}") for value in values[::step])
