"""This module measures who else uses the CPUs: other programs, threads and child processes."""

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
"""A thread that uses less than this share of a CPU is idle, as a progress bar's is."""

_LEAST_S = 0.2
"""The kernel counts CPU time in ticks of 10 ms, so a share of less time than this is noise."""


class Load:
    """A `Load` measures who has used the CPUs since it was made."""

    def __init__(self) -> None:
        self._start = self._read()

    def shares(self) -> tuple[float, float]:
        """Return other programs' share of the free CPU time, and the CPUs that children used."""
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
    """Return the CPU time so far of Python's other threads, which excludes torch's own."""
    total, caller = 0, threading.current_thread()
    for thread in threading.enumerate():
        if thread is not caller and thread.native_id:
            with suppress(OSError):
                total += thread_cpu_ns(thread.native_id)
    return total


@contextmanager
def other_threads() -> Iterator[list[object]]:
    """Yield a list that is not empty afterwards if another Python thread ran or was started."""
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
    if abs(python_threads_ns() - before) > _IDLE_SHARE * (REAL_NS() - start):
        seen.append(True)


def thread_ids() -> list[int]:
    """Return the ids of this process's threads, which only Linux lists."""
    try:
        return sorted(map(int, os.listdir("/proc/self/task")))
    except OSError:
        return []


def thread_cpu_ns(thread: int) -> int:
    """Return a thread's CPU time on Linux, or raise OSError if the thread has ended."""
    return time.clock_gettime_ns(~thread << 3 | 6)  # This is Linux's id for that thread's clock.


def sleeps() -> int | None:
    """Return how often this thread has given up its CPU by choice, if the system counts that."""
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
