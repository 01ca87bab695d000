"""Who else uses the machine: other processes, and the hypervisor's other guests."""

import functools
import os
import resource
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..clock import CLOCK

_LEAST_TICKS = 20


@dataclass(frozen=True)
class Accounts:
    """Clock ticks since boot, over all CPUs. Without /proc, all zero."""

    ours: float = 0
    busy: float = 0
    stolen: float = 0
    idle: float = 0

    @classmethod
    def now(cls) -> Self:
        """Read them."""
        try:
            with Path("/proc/stat").open() as file:
                user, nice, system, idle, disk, irq, soft, stolen = map(
                    int, file.readline().split()[1:9]
                )
        except (OSError, ValueError):
            return cls()
        ours = sum(os.times()[:2]) * os.sysconf("SC_CLK_TCK")
        return cls(ours, user + nice + system + irq + soft, stolen, idle + disk)

    def shares_since(self, earlier: Self) -> tuple[float, float]:
        """The share of wanted time that was stolen, and of the time we left that others used."""
        ours, busy, stolen, idle = (
            getattr(self, name) - getattr(earlier, name)
            for name in ("ours", "busy", "stolen", "idle")
        )
        others = max(0, busy - ours)
        return stolen / max(busy + stolen, _LEAST_TICKS), others / max(others + idle, _LEAST_TICKS)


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
