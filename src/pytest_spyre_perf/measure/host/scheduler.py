"""This module reads how long threads wait for a CPU, and moves them away from busy ones."""

import os
import random
import threading
from contextlib import suppress
from pathlib import Path

from .load import thread_cpu_ns, thread_ids

_MOST_THREADS = 128


class Scheduler:
    """This reads Linux's accounts of the process's threads. On other systems it does nothing."""

    def __init__(self) -> None:
        self._files: dict[int, int] = {}
        self._cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self._random = random.Random()
        self._pinned = False
        self._own_masks: set[int] = set()
        """The user chose the CPUs of these threads, so they are never pinned or released."""
        self.refresh()

    @property
    def cores(self) -> int:
        """Return how many CPUs this process may use."""
        return len(self._cpus) or os.cpu_count() or 1

    def refresh(self) -> None:
        """Find the threads that exist now."""
        self.close()
        for thread in thread_ids()[:_MOST_THREADS]:
            with suppress(OSError):
                self._files[thread] = os.open(f"/proc/self/task/{thread}/schedstat", os.O_RDONLY)
        self._ran_ns = self._running_ns()

    def close(self) -> None:
        """Close the files, and undo `spread`, also for threads that inherited it."""
        while self._files:
            os.close(self._files.popitem()[1])
        for thread in thread_ids() if self._pinned else ():
            with suppress(OSError):
                if thread not in self._own_masks:
                    os.sched_setaffinity(thread, self._cpus)
        self._pinned = False

    def spread(self, cpu: int | None = None) -> None:
        """Pin each busy thread to a CPU of its own, and the calling one to `cpu` if given.

        Beside a busy neighbour Linux likes to stack them on one, where each barrier costs a whole
        time slice. Apart, they run together at least between the neighbour's slices.
        """
        with suppress(OSError):
            if not self._pinned:
                masks = {thread: os.sched_getaffinity(thread) for thread in thread_ids()}
                self._own_masks = {thread for thread, mask in masks.items() if mask != self._cpus}
            ran = {t: ns - self._ran_ns.get(t, 0) for t, ns in self._running_ns().items()}
            busy = [t for t, ns in ran.items() if ns > 0.1 * max(ran.values())]
            if 1 < len(busy) <= len(self._cpus) and self._own_masks.isdisjoint(busy):
                self._pinned = True
                busy.sort(key=lambda thread: thread != threading.get_native_id())
                cpus = self._random.sample(sorted(self._cpus), len(self._cpus))
                cpus.sort(key=lambda each: each != cpu)
                for thread, each in zip(busy, cpus, strict=False):
                    os.sched_setaffinity(thread, {each})

    def _running_ns(self) -> dict[int, int]:
        times = {}
        for thread, file in self._files.items():
            with suppress(OSError, IndexError):
                times[thread] = int(os.pread(file, 128, 0).split()[0])
        return times

    def queued_ns(self) -> int:
        """Return the total time for which this process's threads waited for a CPU."""
        total = 0
        for thread, file in self._files.items():
            with suppress(OSError, IndexError):
                # The process clock lags by up to a tick for a thread running on another core.
                # Reading that thread's own clock brings it up to date.
                thread_cpu_ns(thread)
                total += int(os.pread(file, 128, 0).split()[1])
        return total

    def cpu(self) -> int | None:
        """Return the number of the CPU on which the calling thread runs."""
        try:
            status = Path(f"/proc/self/task/{threading.get_native_id()}/stat").read_text()
        except OSError:
            return None
        return int(status.rpartition(")")[2].split()[36])

    def move(self, cpu: int | None = None) -> None:
        """Move to `cpu`, or to another of this memory node, without staying pinned there.

        Cores are disturbed one at a time, so leaving one is quicker than waiting for it.
        """
        here = self.cpu()
        if here is None or cpu == here:
            return
        allowed = os.sched_getaffinity(0)
        near = {
            int(path.name[3:])
            for path in Path(f"/sys/devices/system/cpu/cpu{here}").glob("node*/cpu[0-9]*")
        }
        choices = sorted((allowed & (near or allowed)) - {here})
        if cpu in choices or (cpu is None and choices):
            with suppress(OSError):
                try:
                    os.sched_setaffinity(0, {self._random.choice(choices) if cpu is None else cpu})
                finally:
                    os.sched_setaffinity(0, allowed)
