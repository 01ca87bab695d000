"""This module turns one process's samples into its timings.

No sample is dropped for being long. Each is split into a usual part and a surplus. The usual part
is taken from the windows that did not wait for a CPU. The surplus counts in every window, unless it
came only once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..model import Process
from ..rules.metrics import CPU, WALL
from ..rules.thresholds import Thresholds
from .recurring import Recurring, recurring
from .series import described

Floats = NDArray[np.float64]
_NEIGHBOURS = 3
"""To tell whether a sample is long, it is compared with this many on each side."""


@dataclass(frozen=True)
class Window:
    """A window is a few milliseconds of consecutive samples, with the probes around them."""

    samples_ms: dict[str, list[float]]
    probes_ms: dict[str, float] = field(default_factory=dict)
    queued_ms: float = 0.0
    """`queued_ms` is how long the threads waited for a CPU, divided by the calls in a sample."""
    cold: bool = False
    """`cold` says that the caches were emptied, by a change of CPU or by another process."""
    turn: int | None = None

    @property
    def waiting(self) -> float:
        """Return the share of the window's time that went to waiting for a CPU."""
        return self.queued_ms / max(sum(self.samples_ms[WALL]), 1e-12)


class Samples:
    """This holds one metric's samples, each split into its usual part and its surplus."""

    def __init__(
        self, windows: Sequence[Window], metric: str, thresholds: Thresholds, *, threaded: bool
    ) -> None:
        lengths = [len(window.samples_ms[metric]) for window in windows]
        self.window = np.repeat(np.arange(len(windows)), lengths)
        """`window` holds the index of each sample's window."""
        self.raw: Floats = np.concatenate([window.samples_ms[metric] for window in windows])
        level = _level(self.raw)
        self.unqueued = self.raw.copy()
        """`unqueued` holds the samples less the time that they waited for a CPU."""
        bar = np.full(len(self.raw), thresholds.long_call)
        for window, end, length in zip(windows, np.cumsum(lengths), lengths, strict=True):
            # A thread uses no CPU while it waits for one, but those that wait for it spin.
            if window.queued_ms and (threaded or metric != CPU):
                longest = end - length + int(self.raw[end - length : end].argmax())
                least = min(level[longest], self.raw[longest])
                self.unqueued[longest] = max(least, self.raw[longest] - window.queued_ms)
            if window.cold or window.waiting > thresholds.little_queueing:
                bar[end - length : end] = thresholds.cold_call
        self.usual: Floats = np.where(self.raw > thresholds.long_call * level, level, self.raw)
        places = np.flatnonzero(self.unqueued > bar * level)
        excess = zip(places.tolist(), (self.unqueued - level)[places].tolist(), strict=True)
        self.added: Recurring = recurring(list(excess), len(self.raw), thresholds)

    @property
    def undecided(self) -> float:
        """Return the share of the time that went to a long call which may or may not recur."""
        return self.added.undecided / max(float(self.usual.sum()), 1e-12)


def timings(windows: Sequence[Window], thresholds: Thresholds, *, threaded: bool) -> Process:
    """Reduce the windows to a few stretches, each with its times and its probes' times."""
    stretches = _stretches(windows, thresholds)
    probes = set.intersection(*(set(window.probes_ms) for window in windows))
    # Probes are averaged as times are, since the speed can jump in the middle of a stretch.
    logs = {name: np.log([window.probes_ms[name] for window in windows]) for name in sorted(probes)}
    blocks = {name: np.exp([each[s].mean() for s in stretches]) for name, each in logs.items()}
    slowness = sum((np.log(column) for column in blocks.values()), np.zeros(len(stretches)))
    quieter = slowness <= np.median(slowness)
    metrics = {}
    for name in windows[0].samples_ms:
        samples = Samples(windows, name, thresholds, threaded=threaded)
        sums, counts = np.bincount(samples.window, samples.usual), np.bincount(samples.window)
        usual = max(float(samples.usual.mean()), 1e-12)
        times = np.array([sums[s].sum() / counts[s].sum() for s in stretches])
        blocks[name] = times * (1 + samples.added.per_call / usual)
        doubtful = samples.undecided if samples.undecided > thresholds.worth_waiting else 0.0
        error = math.hypot(samples.added.error, doubtful * usual / 2)
        value = float(blocks[name][quieter].mean())
        metrics[name] = described(samples.raw, value, error / (usual + samples.added.per_call))
    waiting = float(np.median([windows[i].waiting for stretch in stretches for i in stretch]))
    # Threads spin while they wait for a queued one, and two on one core lose a time slice at every
    # barrier, so they lose more than they wait.
    lost = min(0.996, (1.5 if threaded else 1) * waiting)
    rounded = {name: tuple(float(f"{x:.4g}") for x in column) for name, column in blocks.items()}
    return Process(metrics, blocks=rounded, queueing=round(-math.log(1 - lost), 3) or 0.0)


def _stretches(windows: Sequence[Window], thresholds: Thresholds) -> list[NDArray[np.intp]]:
    """Group the least disturbed windows by turn, or else into runs of equal length."""
    waiting = np.array([window.waiting for window in windows])
    warm = np.array([not window.cold for window in windows])

    def best(among: NDArray[np.intp], enough: int) -> NDArray[np.intp]:
        enough = min(enough, len(among))
        most = np.sort(waiting[among])[enough - 1] + thresholds.little_queueing
        calm = among[waiting[among] <= most]
        return np.asarray(calm[warm[calm]] if warm[calm].sum() >= enough else calm)

    if windows[0].turn is not None:
        turns = np.array([window.turn for window in windows])
        return [best(np.flatnonzero(turns == turn), 1) for turn in np.unique(turns)]
    kept = best(np.arange(len(windows)), max(thresholds.least_samples, len(windows) // 10))
    return np.array_split(kept, min(thresholds.stretches, len(kept)))


def _level(samples: Floats) -> Floats:
    """Return the third shortest of the seven samples around each one, as half may be long."""
    width = min(2 * _NEIGHBOURS + 1, len(samples))
    runs = np.sort(np.lib.stride_tricks.sliding_window_view(samples, width), axis=1)
    level = runs[:, max(0, (width - 2) // 2)]
    lead = (width - 1) // 2
    return np.pad(level, (lead, width - 1 - lead), "edge")
