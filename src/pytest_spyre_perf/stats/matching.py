"""Comparing host times like with like, on a machine whose speed changes.

Workloads differ in how much a slow machine slows them: a sleep not at all, dispatch about 1.7x.
So the canary never rescales by a fixed rule. The baseline's own samples give this workload's
response, which is used only across the speeds that the baseline saw. Beyond them, and for time
spent queueing for a CPU, the interval is widened by the most that the machine could explain.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..model import Level, Process
from .interval import HOST_SPREAD, PAIR_SPREAD, Estimate, Observation, between, paired
from .series import robust_deviation
from .windows import LITTLE_WAITING, SAME_SPEED, slowness

_MARGIN = 0.06
"""Canaries differ by this much between undisturbed processes."""

_MATCHING_ERROR = 0.15
"""Relative error of a correction: disturbed samples are noisier than quiet ones."""

_LEAST_TURNS = 4


def stored(
    before: Sequence[Process], after: Sequence[Process], metric: str, *, same_canary: bool = True
) -> Estimate:
    """Compare processes from different times. An upgrade may have changed the canary itself."""
    old, new = ([p.metrics[metric] for p in side] for side in (before, after))
    everyone = [*before, *after]
    if not all(p.levels and all(metric in x.values for x in p.levels) for p in everyone):
        return between(old, new, HOST_SPREAD)
    parallel = all(p.levels[0].parallel_canary_ms for p in everyone)
    seen = [x for p in before for x in p.levels]
    speeds = np.array([_speed(x, parallel) for x in seen])
    response = _response(speeds, np.log([max(x.values[metric], 1e-9) for x in seen]))
    old_speeds, new_speeds = (
        np.array([_speed(p.levels[0], parallel) for p in side]) for side in (before, after)
    )
    if not same_canary:
        new_speeds += old_speeds.min() - new_speeds.min()
    usual = float(np.quantile(old_speeds, 0.25))
    matched = np.clip(new_speeds, speeds.min() - _MARGIN, speeds.max() + _MARGIN)
    beyond = new_speeds - matched
    queued = _queueing(after, metric) - _queueing(before, metric).min()
    doubts = np.maximum(beyond, 0) + np.maximum(queued, 0)
    # A process that saw the machine well is not outvoted by those that did not.
    clear = doubts <= doubts.min() + LITTLE_WAITING

    def observe(value: float, error: float, speed: float) -> Observation:
        correction = response * (speed - usual)
        error = math.hypot(error, _MATCHING_ERROR * correction)
        return Observation(value / math.exp(correction), error)

    was = [observe(s.value, s.error, x) for s, x in zip(old, old_speeds, strict=True)]
    now = [observe(s.value, s.error, x) for s, x in zip(new, matched, strict=True)]
    estimate = between(was, [o for o, keep in zip(now, clear, strict=True) if keep], HOST_SPREAD)
    return estimate.widened(float(doubts[clear].mean()), max(0.0, -float(beyond[clear].mean())))


def in_turns(
    pairs: Sequence[tuple[Sequence[Level], Sequence[Level]]],
    metric: str,
    floor: float = PAIR_SPREAD,
) -> Estimate:
    """Compare pairs of processes that took turns, each turn with the one opposite."""
    found = [_pair(before, after, metric) for before, after in pairs]
    least = min(doubt for _, _, doubt in found)
    found = [one for one in found if one[2] <= least + LITTLE_WAITING]
    before = float(np.median([before for before, _, _ in found]))
    return paired(before, [ratio for _, ratio, _ in found], floor).widened(least, least)


def _pair(
    before: Sequence[Level], after: Sequence[Level], metric: str
) -> tuple[float, Observation, float]:
    turns = list(zip(before, after, strict=False))
    parallel = all(turn.parallel_canary_ms for turn in (*before, *after))
    gaps = np.array([abs(_speed(a, parallel) - _speed(b, parallel)) for a, b in turns])
    waits = np.array([max(queueing(a, metric), queueing(b, metric)) for a, b in turns])
    # Each side's canary has an offset of its own, so only what exceeds the usual gap counts.
    unlike = np.maximum(gaps - np.median(gaps), 0) + waits
    bound = max(math.log(SAME_SPEED) / 2, np.sort(unlike)[:_LEAST_TURNS][-1])
    kept = unlike <= bound
    values = np.array([(a.values[metric], b.values[metric]) for a, b in turns])[kept]
    logs = np.log(np.maximum(values, 1e-9))
    ratios = logs[:, 1] - logs[:, 0]
    error = 1.25 * robust_deviation(ratios) / math.sqrt(len(ratios))
    return (
        float(np.quantile(values[:, 0], 0.25)),
        Observation(math.exp(np.median(ratios)), error),
        # Random order makes mild queueing noise, not bias. Past half of the time it swamps all.
        max(0.0, float(np.median(waits[kept])) - math.log(2)),
    )


def _speed(level: Level, parallel: bool) -> float:
    both = slowness(level.canary_ms, level.parallel_canary_ms if parallel else None)
    return math.log(max(both, 1e-9))


def _response(
    speeds: "np.typing.NDArray[np.float64]", logs: "np.typing.NDArray[np.float64]"
) -> float:
    # The ridge keeps a baseline that saw one speed only from fitting a slope to noise.
    x = speeds - speeds.mean()
    return float(np.clip(x @ (logs - logs.mean()) / (x @ x + 0.005), 0, 1.2))


def _queueing(processes: Sequence[Process], metric: str) -> "np.typing.NDArray[np.float64]":
    return np.array([queueing(process.levels[0], metric) for process in processes])


def queueing(level: Level, metric: str) -> float:
    """The log of how many times faster the samples could have been without queueing."""
    if level.parallel_canary_ms:
        # Threads spin while they wait for a queued one, and two on one core lose a time slice at
        # every barrier: 70x was measured.
        return -math.log(max(0.004, 1 - 1.5 * level.waiting))
    return 0.0 if metric == "cpu" else -math.log(max(0.02, 1 - level.waiting))
