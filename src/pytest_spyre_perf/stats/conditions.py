"""Comparing host times like with like, on a machine whose speed changes.

Workloads differ in how much a slow machine slows them: a sleep not at all, dispatch about 1.7x.
So no probe rescales by a fixed rule. The baseline's own stretches give this workload's response,
which is used only across the conditions that they saw. What lies beyond is doubt.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics import CPU, TIMES, TOKEN_TIMES, WALL
from ..model import Process
from ..thresholds import THRESHOLDS
from .interval import Estimate, Observation, between
from .windows import Floats

_RIDGE = 0.01
"""Keeps a probe that hardly moved from being fitted to noise."""


@dataclass(frozen=True)
class Stretches:
    """One process, in logs: a time and a row of probes for each stretch."""

    times: Floats
    probes: Floats


class Response:
    """How a workload's time follows the probes: never against one, and never further than it."""

    def __init__(self, baseline: Sequence[Stretches]) -> None:
        times = np.concatenate([each.times for each in baseline])
        probes = np.vstack([each.probes for each in baseline])
        self.slopes = _slopes(probes - probes.mean(axis=0), times - times.mean())
        margin = THRESHOLDS.beyond_seen
        self._seen = probes.min(axis=0) - margin, probes.max(axis=0) + margin
        slowness = probes @ (self.slopes + margin)
        self._quiet = probes[slowness <= np.quantile(slowness, THRESHOLDS.quiet_share)].mean(axis=0)

    def observe(self, process: Stretches, floor: float) -> Observation:
        """Its time under the baseline's quiet conditions, mostly from stretches near them."""
        seen = np.clip(process.probes, *self._seen)
        change, unseen = seen - self._quiet, process.probes - seen
        correction = np.clip(
            change @ self.slopes, change.min(axis=1, initial=0), change.max(axis=1, initial=0)
        )
        # One probe alone past its range is its own noise, or the workload's footprint in a cache.
        beyond = np.median(unseen, axis=1)
        slower, faster = np.maximum(beyond, 0), np.maximum(-beyond, 0)
        share = THRESHOLDS.correction_error
        error = share * np.hypot(correction, share * np.abs(change).mean(axis=1))
        weights = 1 / (floor**2 + error**2 + (slower + faster) ** 2) ** 2
        columns = np.array([process.times - correction, error, slower, faster])
        time, *rest = (columns @ weights / weights.sum()).tolist()
        return Observation(math.exp(time), *rest)


def stored(
    before: Sequence[Process], after: Sequence[Process], metric: str, floor: float, *, probed: bool
) -> Estimate:
    """Compare processes from different times. `probed`: their probes mean the same."""
    everyone = [*before, *after]
    found = [Observation(process.metrics[metric].value) for process in everyone]
    if probed and (tables := _tables(everyone, metric)):
        response = Response(tables[: len(before)])
        found = [response.observe(table, floor) for table in tables]
    # A workload that mostly sleeps or waits for a card does not care how fast the host is.
    busy = 1.0 if metric == CPU else min(1.0, max(map(_cpu_share, before)))
    company = float(np.median([process.neighbours for process in before]))
    observations = []
    for process, one in zip(everyone, found, strict=True):
        crowded = THRESHOLDS.crowding * min(1, max(0, 2 * (process.neighbours - company) - 0.5))
        slower = busy * max(one.slower, crowded) + process.queued
        error = math.hypot(one.error, process.metrics[metric].error)
        observations.append(Observation(one.value, error, slower, busy * one.faster))
    return between(observations[: len(before)], observations[len(before) :], floor)


def _tables(processes: Sequence[Process], metric: str) -> list[Stretches]:
    """Empty unless every process has stretches, and they have a probe in common."""
    columns = [process.blocks for process in processes]
    probes = sorted(set.intersection(*map(set, columns)) - {*TIMES, *TOKEN_TIMES})
    lengths = [{len(each.get(name, ())) for name in (metric, *probes)} for each in columns]
    if not probes or any(len(found) > 1 or 0 in found for found in lengths):
        return []
    logs = [np.log(np.maximum([c[name] for name in (metric, *probes)], 1e-9)) for c in columns]
    return [Stretches(each[0], each[1:].T) for each in logs]


def _slopes(probes: Floats, times: Floats) -> Floats:
    """Least squares with each slope from 0 to 1, by coordinate descent."""
    gram = (probes.T @ probes + _RIDGE * np.eye(probes.shape[1])).tolist()
    targets, slopes = (probes.T @ times).tolist(), [0.0] * probes.shape[1]
    for _ in range(30):
        for i, row in enumerate(gram):
            step = (targets[i] - sum(map(operator.mul, row, slopes))) / row[i]
            slopes[i] = min(1, max(0, slopes[i] + step))
    return np.array(slopes)


def _cpu_share(process: Process) -> float:
    cpu, wall = (process.metrics.get(name) for name in (CPU, WALL))
    return cpu.value / max(wall.value, 1e-9) if cpu and wall else 1.0
