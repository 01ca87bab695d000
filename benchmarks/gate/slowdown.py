"""The file in which run.py plants a slowdown, by editing SLOWDOWN and committing that."""

import time
from collections.abc import Callable

SLOWDOWN = 0.0


def slowed(workload: Callable[[], object]) -> Callable[[], object]:
    """After each call, spin for SLOWDOWN times as long as it took."""

    def call() -> object:
        start = time.perf_counter()
        output = workload()
        end = start + (time.perf_counter() - start) * (1 + SLOWDOWN)
        # The loop runs in C, so that no count can see it and only the stopwatch is tested.
        any(map(end.__le__, iter(time.perf_counter, None)))
        return output

    return call
