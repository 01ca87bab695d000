"""Sorting a process's samples by how fast the machine was running when they were taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..model import Level
from .series import LOWER_QUARTILE, centre_of, group_size, grouped

SAME_SPEED = 1.15
"""Canary times within this ratio are one level. A busy sibling hyperthread makes it about 2."""

LITTLE_WAITING = 0.03
_MOST_LEVELS = 3
_BLOCKS = (8, 2, 2)
"""How many stretches each level is cut into."""


@dataclass(frozen=True)
class Window:
    """A few milliseconds of consecutive samples, with each probe's time before and after."""

    samples_ms: dict[str, list[float]]
    duration_s: float
    probes_ms: dict[str, tuple[float, float]]
    waiting: float = 0.0
    cold: bool = False
    """Whether something else had just run on its CPUs, and emptied their caches."""

    @property
    def canary_ms(self) -> tuple[float, float]:
        """The probe that every window has."""
        return self.probes_ms["canary"]

    @property
    def parallel_canary_ms(self) -> tuple[float, float] | None:
        """Its like on all threads, for a workload that uses them."""
        return self.probes_ms.get("parallel")

    def slowness(self, side: int) -> float:
        """Both canaries as one number, before (0) or after (1)."""
        parallel = self.parallel_canary_ms
        return slowness(self.canary_ms[side], parallel[side] if parallel else None)


def slowness(canary_ms: float, parallel_canary_ms: float | None) -> float:
    """The geometric mean of the canaries that were run."""
    return math.sqrt(canary_ms * parallel_canary_ms) if parallel_canary_ms else canary_ms


def by_level(windows: Sequence[Window]) -> list[list[Window]]:
    """Group windows, quietest group first and each in its original order.

    Windows in which a thread queued for a CPU, or the machine changed speed, are left out as long
    as enough others remain.
    """
    enough = min(len(windows), max(5, min(20, len(windows) // 8)))
    most_waiting = sorted(w.waiting for w in windows)[enough - 1] + LITTLE_WAITING
    rest = [w for w in windows if w.waiting <= most_waiting]
    warm = [w for w in rest if not w.cold]
    rest = warm if len(warm) >= enough else rest
    even = [w for w in rest if 1 / SAME_SPEED < w.slowness(0) / w.slowness(1) < SAME_SPEED]
    ranked = [
        (max(w.slowness(0), w.slowness(1)), w) for w in (even if len(even) >= enough else rest)
    ]
    groups: list[list[Window]] = []
    while len(ranked) >= enough and len(groups) < _MOST_LEVELS:
        speeds = sorted(speed for speed, _ in ranked)
        # The lowest band that holds enough windows; a few stragglers below it are dropped.
        bands = zip(speeds, speeds[enough - 1 :], strict=False)
        band = next(((a, b * SAME_SPEED) for a, b in bands if b <= a * SAME_SPEED), None)
        if band is None and groups:
            break
        low, high = band or (0.0, speeds[enough - 1])
        groups.append([w for speed, w in ranked if low <= speed <= high])
        ranked = [(speed, w) for speed, w in ranked if speed > high]
    return groups


def samples(windows: Sequence[Window], metric: str) -> list[float]:
    """All samples of one metric, in order."""
    return [sample for window in windows for sample in window.samples_ms[metric]]


def level(windows: Sequence[Window]) -> Level:
    """Summarise one group."""
    parallel = [w.parallel_canary_ms for w in windows if w.parallel_canary_ms]
    return Level(
        canary_ms=float(np.median([w.canary_ms for w in windows])),
        values={metric: centre_of(samples(windows, metric)) for metric in windows[0].samples_ms},
        parallel_canary_ms=float(np.median(parallel)) if parallel else None,
        waiting=float(np.median([w.waiting for w in windows])),
    )


def blocks(groups: Sequence[Sequence[Window]]) -> dict[str, tuple[float, ...]]:
    """Columns of centres over stretches of each level: the metrics, and the probes beside them."""
    first = groups[0][0]
    columns: dict[str, list[float]] = {name: [] for name in (*first.samples_ms, *first.probes_ms)}
    size = group_size(len(samples(groups[0], "wall")))
    for group, most in zip(groups, _BLOCKS, strict=False):
        count = max(1, min(most, len(group), len(samples(group, "wall")) // size))
        for indices in np.array_split(np.arange(len(group)), count):
            stretch = [group[index] for index in indices]
            for name in first.samples_ms:
                columns[name].append(_low(grouped(samples(stretch, name), size)))
            for name in first.probes_ms:
                columns[name].append(_low([w.probes_ms[name] for w in stretch]))
    return {name: tuple(float(f"{x:.4g}") for x in column) for name, column in columns.items()}


def _low(values: ArrayLike) -> float:
    return float(np.quantile(np.asarray(values, dtype=float), LOWER_QUARTILE))
