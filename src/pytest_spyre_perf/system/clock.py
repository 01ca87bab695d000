"""The clocks that measurements read."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Clock:
    """Bound when the plugin loads, so that freezegun cannot stop it."""

    wall_ns: Callable[[], int] = time.perf_counter_ns
    process_ns: Callable[[], int] = time.process_time_ns
    thread_ns: Callable[[], int] = time.thread_time_ns
    epoch_s: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    def seconds(self) -> float:
        """Wall time, for deadlines."""
        return self.wall_ns() / 1e9


CLOCK = Clock()
REAL_NS = time.perf_counter_ns
"""For the times of single ops, which like the profiler's are only ever held against each other."""
