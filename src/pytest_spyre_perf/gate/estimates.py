"""How much a time has changed from its reference, with an interval."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..baselines.figures import series_of
from ..model import Baseline, Process, Series
from ..rules.metrics import (
    DEVICE,
    HOST_FLOOR,
    KERNEL_FLOOR,
    PART,
    TRACED_HOST_FLOOR,
    WALL,
    definition,
)
from ..stats import conditions, turns
from ..stats.interval import Estimate, Observation, between
from ..traces.parts import matching_kind, part_time
from .evidence import Evidence

_PROBES_DEPEND_ON = ("torch", "numpy", "python")


def estimate(evidence: Evidence, metric: str) -> Estimate | None:
    """Estimate the change of a metric, where both sides have it."""
    baseline, thresholds = evidence.reference_for(metric), evidence.thresholds
    if baseline is None:
        return None
    before, after = (
        [process for process in side if metric in process.metrics]
        for side in (baseline.processes, evidence.processes)
    )
    if metric.startswith(PART):
        return _of_part(evidence, baseline, metric)
    if not before or not after:
        return None
    known = definition(metric)
    if known.rule == "once":
        old, new = ([_one_off(process, metric) for process in side] for side in (before, after))
        return between(old, new, known.floor, thresholds)
    if not evidence.on_host(metric):
        old, new = (_observed(series_of(side, metric)) for side in (before, after))
        return between(old, new, known.floor, thresholds)
    if evidence.opposite:
        pairs = list(zip(evidence.opposite, evidence.processes, strict=True))
        found = turns.between_pairs(pairs, metric, thresholds)
    else:
        probed = _probes_mean_the_same(baseline, evidence.now)
        found = conditions.stored(before, after, metric, HOST_FLOOR, thresholds, probed=probed)
        found = replace(found, raw=evidence.value(metric))
    wall = estimate(evidence, WALL) if metric == DEVICE else None
    return _as_far_as_wall(found, wall) if wall else found


def _one_off(process: Process, metric: str) -> Observation:
    """Building binaries is left out, so that a cold cache and a warm one can be compared."""
    build = process.build_s * (1e3 if definition(metric).unit == "ms" else 1)
    return Observation(max(0.0, process.metrics[metric].value - build), slower=process.queueing)


def _probes_mean_the_same(before: Baseline, after: Baseline) -> bool:
    """Other hardware or an upgrade may change the speed of the probes themselves."""
    old, new = before.environment, after.environment
    versions = all(old.shown.get(name) == new.shown.get(name) for name in _PROBES_DEPEND_ON)
    return versions and old.hardware == new.hardware


def _of_part(evidence: Evidence, baseline: Baseline, metric: str) -> Estimate | None:
    before, after = (series_of(side, metric) for side in (baseline.processes, evidence.processes))
    pattern, old, new = metric.removeprefix(PART), baseline.profile, evidence.profile
    was, now = (profile and part_time(profile, pattern) for profile in (old, new))
    if not after or not now or not (before or was) or (was and was[1] != now[1]):
        return None
    # A pattern newer than the baseline is read from its one op table, if that is whole.
    if not before and old and new and matching_kind(new, pattern) in (old.trimmed or ()):
        return None
    known = _observed(before) or [Observation(was[0] if was else 0)]
    now_ms, on_device = now
    if on_device:  # Kernel times are written to about half a microsecond.
        floor = max(KERNEL_FLOOR, 0.0005 / max(now_ms, 1e-6))
        return between(known, _observed(after), floor, evidence.thresholds)
    floor = TRACED_HOST_FLOOR * (1 if before else 2)
    found = between(known, _observed(after), floor, evidence.thresholds)
    # No probe runs inside a trace. Where the whole traced call changed by more than the untraced
    # one did, that was the machine.
    wall = estimate(evidence, WALL)
    if not (wall and old and old.host_ms and new and new.host_ms):
        return found
    machine = math.log(new.host_ms / old.host_ms / max(1 + wall.change, 1e-9))
    return found.widened(wall.doubt + max(0.0, machine), max(0.0, -machine))


def _observed(series: Sequence[Series]) -> list[Observation]:
    return [Observation(one.value, one.error) for one in series]


def _as_far_as_wall(device: Estimate, wall: Estimate) -> Estimate:
    """Estimated device time rises when the host gets faster, so only what wall shows counts."""
    scale = wall.before / max(device.before, 1e-9)
    low, high = sorted((0.0, wall.change * scale))
    change = min(max(device.change, low), high)
    return replace(
        device,
        after=device.before * (1 + change),
        change=change,
        low=min(device.low, wall.low * scale, change),
        high=max(min(device.high, wall.high * scale), change),
    )
