"""This module compares host times on a machine whose speed changes.

A probe is a small fixed piece of work that is timed beside the samples, and a stretch is a run of
consecutive samples. A slow machine does not slow a sleep at all, and slows dispatch about 1.7x, so
no fixed rule can rescale a time. Each stretch is instead compared with the baseline's stretches
whose probes were most alike. Conditions that the baseline never met widen the interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ..model import Process
from ..rules.metrics import CPU, TIMES, TOKEN_TIMES, WALL
from ..rules.thresholds import Thresholds
from .interval import Estimate, Observation, between
from .windows import Floats

_RIDGE = 0.05
"""This penalty on each slope keeps a probe that hardly moved from being fitted to noise."""

_LEAST_WEIGHT = 0.1
"""Each probe weighs its slope plus this, since a probe that never moved may still matter."""


@dataclass(frozen=True)
class Stretches:
    """This holds the log time and a row of log probe times for each stretch of one process."""

    times: Floats
    probes: Floats


class Response:
    """This models how a workload's time follows the probes, with slopes from 0 to 1."""

    def __init__(
        self, before: Sequence[Stretches], after: Sequence[Stretches], thresholds: Thresholds
    ) -> None:
        self._thresholds = thresholds
        # Each side is taken from its own mean, so the change between them is never fitted.
        sides = [_joined(before), _joined(after)]
        self._slopes = _slopes(
            np.vstack([side.probes - side.probes.mean(axis=0) for side in sides]),
            np.concatenate([side.times - side.times.mean() for side in sides]),
        )
        self._weights = (self._slopes + _LEAST_WEIGHT) / (self._slopes + _LEAST_WEIGHT).sum()
        slowness = sides[0].probes @ self._weights
        quiet = slowness <= np.quantile(slowness, thresholds.quiet_share)
        self._quiet = sides[0].probes[quiet].mean(axis=0)
        self._missed_when_quiet = self._missed(sides[0])[quiet].mean()

    def observe(self, process: Stretches, baseline: Sequence[Stretches]) -> Observation:
        """Estimate the time that `process` would take under the baseline's quiet conditions."""
        known = _joined(baseline)
        gaps = process.probes[:, None] - known.probes
        distances = gaps**2 @ self._weights
        likeness = (self._thresholds.alike**2 + distances) ** -2.0
        weights = likeness.sum(axis=1) / likeness.sum()
        likeness /= likeness.sum(axis=1, keepdims=True)

        # The slopes predict the slowdown, and the most alike stretches add what they miss.
        change = process.probes - self._quiet
        expected = change @ self._slopes + likeness @ self._missed(known) - self._missed_when_quiet
        correction = np.clip(expected, change.min(axis=1, initial=0), change.max(axis=1, initial=0))

        # Unmatched conditions, and any correction that was clipped, become doubt.
        gap = (likeness * (gaps @ self._weights)).sum(axis=1)
        unmet = float(weights @ (gap + expected - correction))
        time = math.exp(weights @ (process.times - correction))
        return Observation(time, slower=max(0.0, unmet), faster=max(0.0, -unmet))

    def _missed(self, stretches: Stretches) -> Floats:
        return stretches.times - stretches.probes @ self._slopes


def matched(
    before: Sequence[Stretches], after: Sequence[Stretches], thresholds: Thresholds
) -> list[Observation]:
    """Correct each process of both sides for the machine's state, the baseline's first.

    Each of the baseline's processes is matched with the others, so that their spread shows what the
    correction leaves between processes of unchanged code.
    """
    response = Response(before, after, thresholds)
    own = [
        response.observe(process, [*before[:i], *before[i + 1 :]] or before)
        for i, process in enumerate(before)
    ]
    undoubted = [Observation(one.value) for one in own]
    return undoubted + [response.observe(process, before) for process in after]


def stored(
    before: Sequence[Process],
    after: Sequence[Process],
    metric: str,
    floor: float,
    thresholds: Thresholds,
    *,
    probed: bool,
) -> Estimate:
    """Compare processes from different times. `probed` says that their probes are comparable."""
    everyone = [*before, *after]
    found = [Observation(process.metrics[metric].value) for process in everyone]
    if probed and (tables := _tables(everyone, metric)):
        found = matched(tables[: len(before)], tables[len(before) :], thresholds)
    busy = host_share(before, metric)
    observations = []
    for process, one in zip(everyone, found, strict=True):
        error, slower = process.metrics[metric].error, busy * one.slower + process.queueing
        observations.append(Observation(one.value, error, slower, busy * one.faster))
    return between(observations[: len(before)], observations[len(before) :], floor, thresholds)


def host_share(processes: Sequence[Process], metric: str) -> float:
    """Return the share of a metric that follows the host's speed, as a sleep does not."""
    return 1.0 if metric == CPU else min(1.0, max(map(_cpu_share, processes)))


def _tables(processes: Sequence[Process], metric: str) -> list[Stretches]:
    """Return each process's stretches, or nothing if one has none or they share no probe."""
    columns = [process.blocks for process in processes]
    probes = sorted(set.intersection(*map(set, columns)) - {*TIMES, *TOKEN_TIMES})
    lengths = [{len(each.get(name, ())) for name in (metric, *probes)} for each in columns]
    if not probes or any(len(found) > 1 or 0 in found for found in lengths):
        return []
    logs = [np.log(np.maximum([c[name] for name in (metric, *probes)], 1e-9)) for c in columns]
    return [Stretches(each[0], each[1:].T) for each in logs]


def _joined(processes: Sequence[Stretches]) -> Stretches:
    times, probes = zip(*((each.times, each.probes) for each in processes), strict=True)
    return Stretches(np.concatenate(times), np.vstack(probes))


def _slopes(probes: Floats, times: Floats) -> Floats:
    """Fit the times by least squares, with each slope from 0 to 1."""
    count = probes.shape[1]
    ridged = np.vstack([probes, math.sqrt(_RIDGE) * np.eye(count)])
    return np.asarray(lsq_linear(ridged, np.pad(times, (0, count)), (0, 1), method="bvls").x)


def _cpu_share(process: Process) -> float:
    cpu, wall = (process.metrics.get(name) for name in (CPU, WALL))
    return cpu.value / max(wall.value, 1e-9) if cpu and wall else 1.0
