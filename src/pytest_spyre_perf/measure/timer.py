"""This module times calls of a workload, with the profiler off."""

import math
from collections.abc import Callable
from itertools import repeat
from typing import Any

from ..rules.metrics import CPU, DEVICE, WALL
from ..stats.windows import Window
from ..system.clock import CLOCK
from .host import heap
from .host.load import python_threads_ns, sleeps
from .host.probes import Probes
from .host.scheduler import Scheduler
from .workload import Arguments, Workload

_SAMPLE_MS = 0.2
"""Calls that are shorter than this are batched, so that the clocks cost under half a percent."""

_WINDOW_NS = 2_000_000
_EVICTED_NS = 300_000
_MOST_BATCHED = 10_000
_SINGLE_CALLS, _SINGLE_NS = (200, 5000), 40_000_000


class Timer:
    """A timer takes samples of one workload. A sample is one call, or a batch of short ones."""

    def __init__(
        self,
        workload: Workload,
        synchronize: Callable[[], None] | None,
        probes: Callable[[], Probes],
        scheduler: Scheduler,
    ) -> None:
        self.workload = workload
        self._synchronize = synchronize
        self._probes = probes
        self._scheduler = scheduler
        self._before: dict[str, float] | None = None
        self._watching_ns = math.inf
        self._queued_ns = 0
        self._token_times: list[dict[str, float]] = []
        self.token_count: int | None = None
        """`token_count` is how many tokens the first call marked."""
        self.batch = 1
        self.parallel = False
        """`parallel` says whether to run probes on all of torch's threads as well."""
        self.spread_over_threads = False
        """This says whether the last window kept several threads busy at once."""
        self.probing_ns = self.own_load_ns = 0
        """These add up the probes' time, and the CPU time of other Python threads meanwhile."""

    def once(self, arguments: Arguments) -> tuple[Any, float]:
        """Make one call, and return its output and its wall time in milliseconds."""
        args, kwargs = arguments
        self.workload.tokens.begin()
        self._idle()
        start = CLOCK.wall_ns()
        output = self.workload.fn(*args, **kwargs)
        self._idle()
        end = CLOCK.wall_ns()
        if self.token_count is None:
            self.token_count = self.workload.tokens.marked
        return output, (end - start) / 1e6

    def make_room(self) -> None:
        """Make the probes and settle the heap. Call this before the first window."""
        self._probes()  # The probes come first, so that they keep none of the settled memory.
        heap.settle()

    def calibrate(self, call_ms: float) -> None:
        """Batch short calls, unless each needs its own setup, wait or token times."""
        if self.workload.setup is None and self._synchronize is None and not self.token_count:
            self.batch = min(_MOST_BATCHED, math.ceil(_SAMPLE_MS / max(call_ms, 1e-6)))

    def interrupted(self) -> None:
        """Forget the last probes, since something else has run after them."""
        self._before = None

    def single_calls(self) -> Window:
        """Time calls one by one for the percentiles, which a batch would average away."""
        batch, self.batch = self.batch, 1
        least, most = _SINGLE_CALLS
        try:
            first = self.window(least, math.inf)
            call_ns = max(1, 1e6 * sum(first.samples_ms[WALL]) / least)
            wanted = min(most, _SINGLE_NS / call_ns)
            return self.window(wanted, math.inf) if wanted > least else first
        finally:
            self.batch = batch

    def window(self, most_samples: float = math.inf, least_ns: float = _WINDOW_NS) -> Window:
        """Take consecutive samples for a millisecond or two, between two runs of the probes."""
        moved, before = self._before is None, self._before or self._probe()
        arguments = self.workload.prepare()
        # With many threads, watching them is slow: keep it to a fifth of the time.
        watched = self._watching_ns < math.inf
        window_ns = max(least_ns, 4 * self._watching_ns if watched else 0)
        if self.workload.setup:
            most_samples = 1
        self._idle()
        slept, queued, start = sleeps(), self._scheduler.queued_ns(), CLOCK.wall_ns()
        cold, self._queued_ns = queued - self._queued_ns > _EVICTED_NS, queued
        process, thread = CLOCK.process_ns(), CLOCK.thread_ns()
        taken = [self._sample(arguments)]
        while len(taken) < most_samples and CLOCK.wall_ns() - start < window_ns:
            taken.append(self._sample(arguments))
        queued = max(0, self._scheduler.queued_ns() - queued)
        awake = slept is not None and slept == sleeps()
        thread, process = CLOCK.thread_ns() - thread, CLOCK.process_ns() - process
        end = CLOCK.wall_ns()
        elapsed = max(1, end - start)
        after = self._before = self._probe()
        self._watching_ns = min(self._watching_ns, CLOCK.wall_ns() - end)

        others = max(0, process - thread) / elapsed
        self.spread_over_threads = others > 0.2 and process + queued > 1.3 * elapsed
        # Threads that queue behind each other are the workload's own doing.
        foreign = min(queued, max(0, self._scheduler.cores * elapsed - process))
        # A thread that never slept lost all its time off the CPU to others, such as a hypervisor.
        if awake:
            foreign = max(foreign, elapsed - thread - queued)
        scale = 1e-6 / self.batch
        times = {
            WALL: [wall * scale for wall, _, _ in taken],
            CPU: [(own + others * returned) * scale for _, returned, own in taken],
        }
        if self._synchronize:
            times[DEVICE] = [max(0, wall - own) * scale for wall, _, own in taken]
        marked, self._token_times = self._token_times, []
        times |= {name: [each[name] for each in marked] for name in (marked[0] if marked else ())}
        probes = {name: math.sqrt(before.get(name, ms) * ms) for name, ms in after.items()}
        return Window(times, probes, max(0, foreign) * scale, cold or moved)

    def _sample(self, arguments: Arguments) -> tuple[int, int, int]:
        """Return the ns until the device is idle, until the call returns, and on this thread."""
        fn, (args, kwargs), calls = self.workload.fn, arguments, repeat(None, self.batch)
        wall_ns, thread_ns, synchronize = CLOCK.wall_ns, CLOCK.thread_ns, self._synchronize
        if self.token_count:
            self.workload.tokens.begin()
        thread = thread_ns()
        start = wall_ns()
        for _ in calls:
            fn(*args, **kwargs)
        end = returned = wall_ns()
        thread = thread_ns() - thread
        if synchronize:
            synchronize()
            end = wall_ns()
        if self.token_count:
            self._token_times.append(self.workload.tokens.times_ms(start, self.token_count))
        return end - start, returned - start, min(thread, returned - start)

    def _probe(self) -> dict[str, float]:
        others, start = python_threads_ns(), CLOCK.wall_ns()
        times = self._probes().run(parallel=self.parallel)
        self.probing_ns += CLOCK.wall_ns() - start
        self.own_load_ns += max(0, python_threads_ns() - others)
        return times

    def _idle(self) -> None:
        if self._synchronize:
            self._synchronize()
