"""What the scheduler does to our threads."""

import os
import random
import threading
import time
from contextlib import suppress
from pathlib import Path

_MOST_THREADS = 128


class Scheduler:
    """Linux's accounts of this process's threads. Elsewhere nothing is seen and nothing moves."""

    def __init__(self) -> None:
        self._files: dict[int, int] = {}
        self._cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self._random = random.Random()
        self.refresh()

    @property
    def cores(self) -> int:
        """How many CPUs this process may use."""
        return len(self._cpus) or os.cpu_count() or 1

    def refresh(self) -> None:
        """Find the threads that exist now."""
        self.close()
        with suppress(OSError):
            for thread in sorted(map(int, os.listdir("/proc/self/task")))[:_MOST_THREADS]:
                with suppress(OSError):
                    path = f"/proc/self/task/{thread}/schedstat"
                    self._files[thread] = os.open(path, os.O_RDONLY)

    def close(self) -> None:
        """Release the open files."""
        while self._files:
            os.close(self._files.popitem()[1])

    def queued_ns(self) -> int:
        """Total time that our threads were ready to run while their CPU ran something else."""
        total = 0
        for thread, file in self._files.items():
            with suppress(OSError, IndexError):
                # The process clock lags by up to a tick for a thread running on another core.
                # Reading that thread's own clock brings it up to date.
                time.clock_gettime_ns(~thread << 3 | 6)
                total += int(os.pread(file, 128, 0).split()[1])
        return total

    def cpu(self) -> int | None:
        """Where the calling thread runs."""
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
