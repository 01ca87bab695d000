"""Deciding how long to sample, and getting out of the way of disturbances."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from ..clock import CLOCK
from ..model import Level, Process
from ..stats import windows as sorting
from ..stats.series import LOWER_QUARTILE, summarise
from ..stats.steady import drift
from ..stats.streaming import PROBE
from ..stats.windows import LITTLE_WAITING, Window
from .company import Accounts
from .compile_watch import CompileWatch
from .scheduler import Scheduler
from .stream import Stream
from .timer import Timer

GATE_S, RECORD_S = 0.3, 1.0
"""Quiet sampling time that a process gives to a verdict that is still open, and to a baseline."""

_LOOK_EVERY_S = 0.3
_PATIENCE_S = 3.0
"""How long to wait for a quiet machine, or for a drift to end, unless --spyre-max-time says."""

_WAITING = 4
"""Nor is it awaited for longer than this many times the quiet time that is wanted."""

_LEAST_SAMPLES = 5
_MOST_RECOMPILES = 64
_DISTURBED = 1.2
"""On some CPUs a busy sibling hyperthread slows the canary 1.3x, and a workload 2x."""

_MOVE_AFTER_S = 0.02
_MOVE_EVERY_S = 0.06
"""Where a thread runs, and beside whom, can last for seconds and be worth 30%. A process that keeps
moving sees many placements, so that it agrees with the next process."""

_AFTERMATH = 0.25
"""Between a neighbour's time slices a workload is still slowed, as if by this share of the wait."""

_CROWDED = 0.2
_MUCH_STOLEN = 0.15
_REST_S = 0.012
_TURN_S = 0.015
_LONGEST_TURN_S = 0.08


class Turns(Protocol):
    """Taking turns with another process."""

    def wait(self, cpu: int | None) -> tuple[bool, int | None]:
        """Hand over, naming our CPU. Return whether a turn follows, and the CPU to take it on."""


@dataclass(frozen=True)
class Goal:
    """When sampling has done its job."""

    quiet_s: float
    """Enough time on an undisturbed machine."""
    quiet_canary_ms: float = math.inf
    """The canary's time on an undisturbed machine, as far as it is known."""
    fine: Callable[[Process], bool] | None = None
    """Whether these timings already settle the matter."""
    iterations: int | None = None
    max_time_s: float | None = None
    stream_mb: int | None = 0
    """The size of a probe that streams memory beside the samples. None leaves it to the trace."""


@dataclass
class Sampler:
    """Collects windows, leaving out any in which something compiled."""

    timer: Timer
    watch: CompileWatch
    scheduler: Scheduler
    progress: Callable[[str], None]
    windows: list[Window] = field(default_factory=list)
    recompiles: list[str] = field(default_factory=list)
    drift: float = 0.0
    """The change across the samples, where they never stopped moving."""
    _stream: Stream | None = None
    _threaded: int = 0
    _sampled_s: float = 0.0
    _queued_s: float = 0.0
    _accounts: Accounts = field(default_factory=Accounts)

    def restart_beside_stream(self, size_mb: int) -> None:
        """Forget the samples so far, and take the next with a stream probe."""
        self._stream = Stream(size_mb, self.scheduler.queued_ns)
        self._stream.time_ms(parallel=self.timer.parallel)  # New memory is slow at first.
        self.timer.interrupted()
        self.windows.clear()

    @property
    def stream_mb(self) -> int:
        """The size of that probe."""
        return self._stream.size_mb if self._stream else 0

    def until(self, goal: Goal) -> None:
        """Sample until the goal is met or time is up."""
        start = calm = moved = CLOCK.seconds()
        cap_s = goal.max_time_s or _PATIENCE_S
        # The stream probe takes its share of the time, and one of its readings can be far out.
        look_s = min(_LOOK_EVERY_S * (2 if self._stream else 1), cap_s)
        count, quiet_ms = 0, goal.quiet_canary_ms
        while len(self.recompiles) < _MOST_RECOMPILES:
            window = self._take(goal.iterations - count if goal.iterations else math.inf)
            now = CLOCK.seconds()
            if window is None:
                start = calm = now if not self.windows else start
                continue
            self._notice_threads()
            self.windows += [window] * (self.timer.parallel == bool(window.parallel_canary_ms))
            if not self.windows:
                count = 0
                continue
            count += len(window.samples_ms["wall"])
            self.progress(f"sampling: {count} so far")
            quiet_ms = min(quiet_ms, max(window.canary_ms))
            if not self._should_move(window, quiet_ms):
                calm = now
            if now - calm > _MOVE_AFTER_S or now - moved > _MOVE_EVERY_S:
                self._probe_memory()
                self._move(window)
                calm = moved = CLOCK.seconds()
            spent_s = now - start
            if goal.iterations:
                if count >= goal.iterations or spent_s > (goal.max_time_s or math.inf):
                    self.drift = self._drift()
                    return
            elif spent_s >= look_s and (
                count >= _LEAST_SAMPLES or spent_s > (goal.max_time_s or math.inf)
            ):
                look_s = min(cap_s, spent_s + _LOOK_EVERY_S)
                # A few slow calls can line up by chance, so a drift gets twice as many to end.
                out_of_time = spent_s >= cap_s
                if self._met(goal, quiet_ms, out_of_time):
                    return
                waited = not goal.max_time_s and spent_s >= _WAITING * goal.quiet_s
                if not self.drift and (out_of_time or waited):
                    return
                if out_of_time and (goal.max_time_s or count >= 2 * _LEAST_SAMPLES):
                    return

    def exactly(self, calls: int) -> None:
        """Make this many calls, whatever happens: other ranks are making as many."""
        self.windows += filter(None, [self._take(1) for _ in range(calls)])
        self.drift = self._drift()

    def in_turns(self, turns: Turns) -> list[Level]:
        """Sample in short turns, for as many as are granted."""
        taken: list[Level] = []
        while (turn := turns.wait(self.scheduler.cpu()))[0]:
            if self.timer.parallel and self._queued_s > _CROWDED * self._sampled_s:
                self.scheduler.spread(turn[1])
            elif turn[1] is not None and not self.timer.parallel:
                self.scheduler.move(turn[1])
            if windows := self.turn():
                taken.append(sorting.level(windows))
        self.drift = self._drift()
        return taken

    def turn(self) -> list[Window]:
        """One short turn; return its least disturbed windows."""
        self.timer.interrupted()
        windows: list[Window] = []
        start = calm = CLOCK.seconds()
        while len(self.recompiles) < _MOST_RECOMPILES:
            if (window := self._take(math.inf)) is None:
                continue
            windows.append(window)
            now = CLOCK.seconds()
            least = min(w.waiting for w in windows)
            best = [w for w in windows if w.waiting <= least + LITTLE_WAITING]
            clean_s = sum(w.duration_s for w in best) if least <= 2 * LITTLE_WAITING else 0
            if clean_s >= _TURN_S or now - start >= _LONGEST_TURN_S:
                self.windows += best
                return best
            if window.waiting <= 0.5:
                calm = now
            elif now - calm > _MOVE_AFTER_S:
                self._move(window)
                calm = now
        return []

    def timings(self) -> tuple[Process, list[float]]:
        """The summary so far, and the wall samples behind it."""
        self._probe_memory()
        groups = sorting.by_level(self.windows)
        metrics = {
            metric: summarise(sorting.samples(groups[0], metric), LOWER_QUARTILE)
            for metric in groups[0][0].samples_ms
        }
        levels = tuple(sorting.level(group) for group in groups)
        stolen, neighbours = Accounts.now().shares_since(self._accounts)
        least = stolen if stolen > _MUCH_STOLEN else 0.0
        if self.timer.parallel:
            queued_s = sum(w.waiting * w.duration_s for w in self.windows)
            least = max(least, _AFTERMATH * queued_s / sum(w.duration_s for w in self.windows))
        # A workload that sleeps loses nothing while its CPU is away.
        least *= min(1, metrics["cpu"].value / max(metrics["wall"].value, 1e-9))
        levels = tuple(replace(x, waiting=max(x.waiting, least)) for x in levels)
        process = Process(
            metrics,
            levels,
            blocks=sorting.blocks(groups),
            neighbours=round(neighbours, 2),
            stream_mb=self.stream_mb,
        )
        return process, sorting.samples(groups[0], "wall")

    def _take(self, most_samples: float) -> Window | None:
        if not self.windows:
            self._accounts = Accounts.now()
        window = self.timer.window(most_samples)
        self._sampled_s += window.duration_s
        self._queued_s += window.duration_s * window.waiting
        compiled = self.watch.poll()
        self.recompiles += compiled[:1]
        return None if compiled else window

    def _should_move(self, window: Window, quiet_ms: float) -> bool:
        # A parallel workload already has the other cores, so only queueing is a reason to move.
        slow = min(window.canary_ms) > _DISTURBED * quiet_ms and not self.timer.parallel
        return slow or window.waiting > 0.3

    def _probe_memory(self) -> None:
        """One reading stands for all windows since the last, which ran in the same place."""
        new = [index for index, w in enumerate(self.windows) if "cache" not in w.probes_ms]
        if not new:
            return
        probes = {"cache": self.timer.cache_ms()}
        if self._stream:
            probes[PROBE] = self._stream.time_ms(parallel=self.timer.parallel)
        both_sides = {name: (ms, ms) for name, ms in probes.items()}
        for index in new:
            old = self.windows[index]
            self.windows[index] = dataclasses.replace(old, probes_ms=old.probes_ms | both_sides)

    def _move(self, window: Window) -> None:
        if self.timer.parallel and window.waiting > 0.3:
            self.scheduler.spread()
        self.scheduler.move()
        if self.timer.parallel:
            CLOCK.sleep(_REST_S)  # Spinning threads go to sleep, and are placed anew when woken.
        self.timer.interrupted()

    def _notice_threads(self) -> None:
        """Warm-up misses a workload's threads if they happened to be starved just then."""
        self._threaded = self._threaded + 1 if self.timer.spread_over_threads else 0
        if self._threaded >= _LEAST_SAMPLES and not self.timer.parallel:
            self.timer.parallel = True
            self.timer.interrupted()
            self.windows.clear()

    def _drift(self) -> float:
        if not self.windows:
            return 0.0
        # Within one level, so that a machine that is slowing down is not taken for the workload.
        fullest = max(sorting.by_level(self.windows), key=len)
        return drift(sorting.samples(fullest, "wall"))

    def _met(self, goal: Goal, quiet_ms: float, out_of_time: bool) -> bool:
        self.drift = self._drift()
        if self.drift < 0 and not out_of_time:  # It was still warming up.
            del self.windows[: len(self.windows) // 2]
        if self.drift:
            return False
        if goal.fine and goal.fine(self.timings()[0]):
            return True
        best = sorting.by_level(self.windows)[0]
        level = sorting.level(best)
        quiet = level.canary_ms <= _DISTURBED * quiet_ms and level.waiting < 0.15
        # Setup and canaries take time too, so the share of windows counts and not their length.
        total_s = max(sum(w.duration_s for w in self.windows), 1e-9)
        enough = sum(w.duration_s for w in best) >= goal.quiet_s or (
            len(best) >= 200 and total_s < goal.quiet_s
        )
        return quiet and enough
