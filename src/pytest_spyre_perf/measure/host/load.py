"""Who else uses the machine: other processes, and the workload's own threads and children."""

import functools
import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from ...system.clock import CLOCK, REAL_NS

_IDLE_SHARE = 1e-4
"""Of a CPU. A thread that wakes every few seconds, as a progress bar's does, uses less."""

_LEAST_S = 0.2
"""The accounts move in ticks of 10 ms, so a share of less time than this would be noise."""


class Load:
    """Who has used the CPUs since this was made."""

    def __init__(self) -> None:
        self._start = self._read()

    def shares(self) -> tuple[float, float]:
        """Of the time that this process left free, the share that other processes used; and how
        many CPUs its own children kept busy."""
        elapsed, ours, children, busy, idle = (
            now - before for now, before in zip(self._read(), self._start, strict=True)
        )
        others = max(0, busy - ours - children)
        return others / max(others + idle, _LEAST_S), max(0, children) / max(elapsed, _LEAST_S)

    @staticmethod
    def _read() -> tuple[float, ...]:
        machine, own, children = psutil.cpu_times(), os.times(), 0.0
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                children += sum(child.cpu_times()[:4])
        busy = machine.user + machine.nice + machine.system
        return own.elapsed, sum(own[:2]), children + sum(own[2:4]), busy, machine.idle


def python_threads_ns() -> int:
    """The CPU time of Python's other threads so far. torch's own threads are not among them."""
    total, caller = 0, threading.current_thread()
    for thread in threading.enumerate():
        if thread is not caller and thread.native_id:
            with suppress(OSError):
                total += thread_cpu_ns(thread.native_id)
    return total


@contextmanager
def other_threads() -> Iterator[list[object]]:
    """Afterwards, the list holds something if another Python thread ran or was started."""
    seen: list[object] = []

    def started(*_: object) -> None:
        seen.append(True)
        sys.setprofile(None)

    hook, before, start = threading.getprofile(), python_threads_ns(), REAL_NS()
    threading.setprofile(started)
    try:
        yield seen
    finally:
        threading.setprofile(hook)
    seen += [True] * (abs(python_threads_ns() - before) > _IDLE_SHARE * (REAL_NS() - start))


def thread_ids() -> list[int]:
    """The threads of this process. Only Linux lists them."""
    try:
        return sorted(map(int, os.listdir("/proc/self/task")))
    except OSError:
        return []


def thread_cpu_ns(thread: int) -> int:
    """On Linux. Raises OSError for a thread that has ended."""
    return time.clock_gettime_ns(~thread << 3 | 6)  # The kernel's id for that thread's clock.


def sleeps() -> int | None:
    """How often this thread has given up its CPU by choice, where the system counts that."""
    return _sleeps() if _counts_sleeps() else None


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


@functools.cache
def _counts_sleeps() -> bool:
    if not hasattr(resource, "RUSAGE_THREAD"):
        return False
    before = _sleeps()
    CLOCK.sleep(0.001)
    return _sleeps() > before
