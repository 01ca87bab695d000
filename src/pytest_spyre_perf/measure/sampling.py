"""This module decides how long to sample, and moves away from a CPU that is crowded."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..model import Process
from ..rules.metrics import WALL
from ..rules.thresholds import Thresholds
from ..stats.steady import drift
from ..stats.windows import Samples, Window, timings
from ..system.clock import CLOCK
from .collectors.compile import CompileWatch
from .host.load import Load
from .host.scheduler import Scheduler
from .timer import Timer

_MOST_RECOMPILES = 64
_REST_S = 0.012
"""In this time, spinning threads go to sleep, so that Linux places them anew when they wake."""


class TurnTaking(Protocol):
    """A sampler takes turns with another process through this interface."""

    def wait(self, cpu: int | None) -> tuple[bool, int | None]:
        """Hand over, naming our CPU. Return whether a turn follows, and the CPU to take it on."""


class Sampler:
    """A sampler collects windows of samples. Each way of sampling adds to those that it has."""

    def __init__(
        self,
        timer: Timer,
        watch: CompileWatch,
        scheduler: Scheduler,
        progress: Callable[[str], None],
        thresholds: Thresholds,
    ) -> None:
        self._timer, self._watch, self._scheduler = timer, watch, scheduler
        self._progress, self._thresholds = progress, thresholds
        self._taken: list[tuple[Window, bool]] = []
        """This holds each window, and whether anything was compiled during it."""
        self._load: Load | None = None
        self._since_move = self._threaded = 0
        self.recompiles: list[str] = []
        self.turns = 0
        self.drift = 0.0
        """`drift` is the relative change across the samples, if they never stopped moving."""

    @property
    def recompiles_recur(self) -> bool:
        """Say whether recompiles came often enough to count as a cost. Rare ones do not."""
        return len(self.recompiles) >= self._thresholds.recurs_after

    @property
    def windows(self) -> list[Window]:
        """Return the windows that count, which are all but those with a rare recompile."""
        return [window for window, compiled in self._taken if self.recompiles_recur or not compiled]

    @property
    def always_recompiles(self) -> bool:
        """Say whether no call ran without compiling."""
        lone = all(compiled and len(w.samples_ms[WALL]) == 1 for w, compiled in self._taken)
        return not self.windows or (lone and self._timer.batch == 1)

    def samples(self) -> Samples:
        """Return the wall times so far."""
        return Samples(self.windows, WALL, self._thresholds, threaded=self._timer.parallel)

    def for_time(self, seconds: float, cap_s: float | None, long_call_ms: float = 0.0) -> None:
        """Sample for `seconds`, and for longer while a drift or a long call is unexplained.

        `long_call_ms` is the surplus of a long call in the warm-up. `cap_s` ends sampling in any
        case.
        """
        start, count, look_s = CLOCK.seconds(), 0, seconds
        while len(self.recompiles) < _MOST_RECOMPILES:
            count += self._take(math.inf)
            spent_s, calls = CLOCK.seconds() - start, count * self._timer.batch
            self._progress(self._status(count, look_s - spent_s))
            capped = cap_s is not None and spent_s >= cap_s and bool(self.windows)
            few = count < self._thresholds.least_samples or any(
                calls < wanted and spent_s < worth_s
                for wanted, worth_s in self._thresholds.least_calls
            )
            if capped or (spent_s >= look_s and not few and self.windows):
                look_s = spent_s + seconds / 2
                self.drift = self._drift()
                # A few slow calls can line up by chance, so a drift gets twice as many to end.
                patient = (
                    spent_s < self._thresholds.patience_s
                    or count < 2 * self._thresholds.least_samples
                )
                # Where the process mostly waits for a CPU, that is what makes calls long or drift.
                waiting = np.median([window.waiting for window in self.windows])
                if waiting > self._thresholds.crowded:
                    self.drift = 0.0
                    return
                if capped or not ((self.drift and patient) or self._waits(spent_s, long_call_ms)):
                    return
                # The workload was still warming up, so the first half is dropped.
                if self.drift < 0:
                    del self._taken[: len(self._taken) // 2]
            self._avoid_crowds()

    def for_count(self, count: int, cap_s: float | None) -> None:
        """Take `count` samples, or as many as fit in `cap_s`."""
        deadline = CLOCK.seconds() + (cap_s or math.inf)
        while count > 0 and len(self.recompiles) < _MOST_RECOMPILES:
            count -= self._take(count)
            if self.windows and CLOCK.seconds() > deadline:
                break
            self._avoid_crowds()

    def in_step(self, calls: int) -> None:
        """Make this many calls, whatever happens: other ranks are making as many."""
        for _ in range(calls):
            self._take(1)
        self.drift = self._drift()

    def in_turns(self, turns: TurnTaking) -> None:
        """Sample in short turns, for as many as are granted."""
        granted, cpu = turns.wait(self._scheduler.cpu())
        while granted:
            if not self._timer.parallel:
                if cpu is not None:
                    self._scheduler.move(cpu)
            elif any(window.waiting > self._thresholds.crowded for window, _ in self._taken[-8:]):
                self._scheduler.spread(cpu)
            self.turn()
            granted, cpu = turns.wait(self._scheduler.cpu())
        self.drift = self._drift() if self.turns else 0.0

    def turn(self) -> None:
        """Sample for one turn, which lasts longer if the process has to wait for a CPU."""
        self._timer.interrupted()
        start, clean_s = CLOCK.seconds(), 0.0
        while clean_s < self._thresholds.turn_s and len(self.recompiles) < _MOST_RECOMPILES:
            before = CLOCK.seconds()
            if not self._take(math.inf, self.turns):
                continue
            if self._taken[-1][0].waiting <= 2 * self._thresholds.little_queueing:
                clean_s += CLOCK.seconds() - before
            if CLOCK.seconds() - start >= 5 * self._thresholds.turn_s:
                break
        self.turns += 1

    def timings(self) -> tuple[Process, float]:
        """Return the timings so far, and how many CPUs the workload's children kept busy."""
        assert self._load is not None
        children = self._load.shares()[1]
        windows = self.windows
        # What the workload's own threads or children do to the machine is the workload's cost.
        if children > self._thresholds.own_load:
            windows = [replace(window, queued_ms=0.0) for window in windows]
        if children > self._thresholds.own_load or self.leaves_thread_running:
            windows = [replace(window, probes_ms={}) for window in windows]
        return timings(windows, self._thresholds, threaded=self._timer.parallel), children

    @property
    def leaves_thread_running(self) -> bool:
        """Say whether another Python thread was busy between the calls."""
        probing_ns = max(self._timer.probing_ns, 1e6)
        return self._timer.own_load_ns > self._thresholds.own_load * probing_ns

    def _status(self, count: int, left_s: float) -> str:
        least = self._thresholds.least_samples
        if count < least:
            return f"sampling: {count} of at least {least} samples"
        return f"sampling: {count} samples, and about {max(1, left_s):.0f} s more"

    def _take(self, most_samples: float, turn: int | None = None) -> int:
        """Take one window, and return how many of its samples count."""
        self._load = self._load or Load()
        window = self._timer.window(most_samples)
        compiled = self._watch.poll()
        self.recompiles += compiled[:1]
        self._taken.append((window if turn is None else replace(window, turn=turn), bool(compiled)))
        self._since_move += 1
        return len(window.samples_ms[WALL]) if self.recompiles_recur or not compiled else 0

    def _drift(self) -> float:
        if not self.windows:
            return 0.0
        samples, windows, thresholds = self.samples(), self.windows, self._thresholds
        # A machine that is slowing down must not be taken for a workload that is.
        probes = np.array([np.mean(np.log([*w.probes_ms.values()] or [1])) for w in windows])
        of_machine = drift(np.exp(probes[samples.window]).tolist(), thresholds.machine_drift)
        of_calls = drift(samples.usual.tolist(), thresholds.drift)
        return 0.0 if of_machine * of_calls > 0 else of_calls

    def _waits(self, spent_s: float, long_call_ms: float) -> bool:
        """Say whether a long call or a recompile could still turn out to recur and to matter."""
        if spent_s >= self._thresholds.longest_wait_s:
            return False
        samples = self.samples()
        if samples.undecided > self._thresholds.worth_waiting:
            return True
        left_out = [w for w, compiled in self._taken if compiled and not self.recompiles_recur]
        lengths = [max(window.samples_ms[WALL]) * self._timer.batch for window in left_out]
        if (samples.raw.max() - np.median(samples.raw)) * self._timer.batch < long_call_ms / 3:
            lengths.append(long_call_ms)
        return max(lengths, default=0) / 1e3 > self._thresholds.worth_waiting * spent_s

    def _avoid_crowds(self) -> None:
        timer, window, thresholds = self._timer, self._taken[-1][0], self._thresholds
        # Warm-up misses a workload's threads if they happened to be starved just then.
        self._threaded = self._threaded + 1 if timer.spread_over_threads else 0
        if self._threaded >= thresholds.least_samples:
            timer.parallel = True
        if window.waiting <= thresholds.crowded or self._since_move < thresholds.least_samples:
            return
        if timer.parallel:
            self._scheduler.spread()
            CLOCK.sleep(_REST_S)
        self._scheduler.move()
        timer.interrupted()
        self._since_move = 0
