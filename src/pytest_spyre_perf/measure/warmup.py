"""This module calls a workload until nothing compiles and its timings have settled."""

import math
import statistics
from collections.abc import Callable
from itertools import pairwise

from ..rules.metrics import WALL
from ..rules.thresholds import Thresholds
from ..stats.steady import settled
from ..system.clock import CLOCK
from ..text.quantities import format_ms
from .collectors.compile import CompileWatch
from .timer import Timer

_MOST_COMPILING_CALLS = 64
SLOW_CALL_MS = 1000.0
"""Caches and clocks settle well within a call this long, so one clean call is enough."""


def warm_up(
    timer: Timer,
    watch: CompileWatch,
    calls: int | None,
    max_time_s: float | None,
    progress: Callable[[str], None],
    thresholds: Thresholds,
) -> list[float]:
    """Warm up, and return the time of each call or batch. `calls` fixes how many are made.

    A trend that outlasts the cap is left to sampling, which tests for drift with more evidence.
    """
    curve: list[float] = []
    clean: list[float] = []
    threaded: list[bool] = []
    compiling, cap_s = 0, min(thresholds.longest_warm_up_s, max_time_s or math.inf)
    watch.poll()
    since = CLOCK.seconds()
    while calls is None or len(curve) < calls:
        # A window holds one sample at first, until it is known how many calls make a sample.
        window = timer.window(1 if calls is not None or len(clean) < 8 else 8)
        times = window.samples_ms[WALL]
        curve += times
        if watch.poll():
            compiling += 1
            clean, threaded, since = [], [], CLOCK.seconds()
            timer.batch = 1
            progress(f"warming up: call {len(curve) + 1} compiled")
            if compiling >= _MOST_COMPILING_CALLS:
                break
            continue
        clean += times
        threaded.append(timer.spread_over_threads)
        progress(f"warming up: {format_ms(clean[-1])} a call")
        if calls is not None:
            continue
        timer.calibrate(min(clean[-8:]))
        spent_s = CLOCK.seconds() - since
        if min(clean) > SLOW_CALL_MS or spent_s > cap_s:
            break
        if spent_s > thresholds.least_warm_up_s and settled(clean, thresholds):
            break
    if clean:
        timer.calibrate(statistics.median(clean[-8:]))
        # Idle OpenMP threads spin for a while after the test's own set-up, so only the end counts.
        timer.parallel = statistics.mean(threaded[len(threaded) // 2 :]) > 0.3
        timer.interrupted()
    return curve


def longest_surplus(curve: list[float]) -> float:
    """Return the most by which a call outlasted the one before it, if it took twice as long."""
    return max(
        (after - before for before, after in pairwise(curve) if after > 2 * before), default=0.0
    )


def until_compiled(timer: Timer, watch: CompileWatch, calls: int | None) -> list[float]:
    """Call the workload until nothing compiles, which is all the warm-up that counting needs."""
    curve: list[float] = []
    while len(curve) < (_MOST_COMPILING_CALLS if calls is None else calls):
        if calls is None and not watch.poll():
            break
        curve.append(timer.once(timer.workload.prepare())[1])
    return curve
