"""This module holds the clocks that measurements read."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Clock:
    """The clocks are bound when the plugin loads, so that freezegun cannot stop them."""

    wall_ns: Callable[[], int] = time.perf_counter_ns
    process_ns: Callable[[], int] = time.process_time_ns
    thread_ns: Callable[[], int] = time.thread_time_ns
    op_ns: Callable[[], int] = time.perf_counter_ns
    """`op_ns` times single ops and lines, from which a change in the work is priced."""
    epoch_s: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep

    def seconds(self) -> float:
        """Return the wall clock in seconds, for use in deadlines."""
        return self.wall_ns() / 1e9


CLOCK = Clock()
REAL_NS = time.perf_counter_ns
"""Tests never replace this clock, which sets deadlines, such as those for other processes."""
