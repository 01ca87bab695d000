"""Comparing host times like with like, on a machine whose speed changes.

Workloads differ in how much a slow machine slows them: a sleep not at all, dispatch about 1.7x.
So the canary never rescales by a fixed rule. The baseline's own samples give this workload's
response, which is used only across the speeds that the baseline saw. Beyond them, and for time
spent queueing for a CPU, the interval is widened by the most that the machine could explain.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..model import Level, Process, Series
from .interval import HOST_SPREAD, PAIR_SPREAD, Estimate, Observation, between, paired
from .response import Centre, Response, Table
from .series import robust_deviation
from .streaming import PROBE, Streaming
from .windows import LITTLE_WAITING, SAME_SPEED, slowness

_REACH = {"memory": 0.25, "handover": 0.5, "cache": 0.03}
"""Few workloads follow these probes in full, and the workload's own footprint moves the first."""

_CROWDING = math.log(1.13)
"""What busy neighbours can add through shared caches, unseen by any probe."""

_CROWDED_MEMORY = math.log(1.25)
"""What they can add besides to time that is spent streaming through memory."""

_AS_CLEAR = 0.08

_MATCHING_ERROR = 0.15
"""Relative error of a correction: disturbed samples are noisier than quiet ones."""

_LEAST_TURNS = 4
_METRICS = {"wall", "cpu", "device"}


def stored(
    before: Sequence[Process],
    after: Sequence[Process],
    metric: str,
    *,
    same_canary: bool = True,
    memory_share: float = 0.0,
) -> Estimate:
    """Compare processes from different times. An upgrade may have changed the canary itself."""
    old, new = ([p.metrics[metric] for p in side] for side in (before, after))
    everyone = [*before, *after]
    if not all(p.levels and all(metric in x.values for x in p.levels) for p in everyone):
        return between(old, new, HOST_SPREAD)
    streaming = Streaming.of(before, after) if same_canary else None
    was, now = _centres(before, after, metric, streaming, same_canary=same_canary)
    # A workload that mostly sleeps or waits for a card does not care how fast the host is.
    busy = min(1.0, max(_cpu_share(process) for process in before)) if metric != "cpu" else 1.0
    slower, faster = busy * np.array([(centre.slower, centre.faster) for centre in now]).T
    queued = _queueing(after, metric) - _queueing(before, metric).min()
    company = np.array([p.neighbours for p in after]) - np.median([p.neighbours for p in before])
    crowded = busy * np.clip(2 * company - 0.5, 0, 1)
    doubts = np.maximum(slower, crowded * _CROWDING) + np.maximum(queued, 0)
    unprobed = max(0.0, memory_share - (streaming.share if streaming else 0))
    doubts = np.maximum(doubts, crowded * (_CROWDING + unprobed * _CROWDED_MEMORY))
    # Neighbours can slow a probe more than the workload, which is no gain of the workload's.
    taken_off = np.log([max(one.value, 1e-9) for one in new]) - [centre.time for centre in now]
    faster = np.maximum(faster, crowded * taken_off)
    if streaming:  # Where it queued, its reading is a deduction, and may be too fast.
        doubts += (queued > LITTLE_WAITING) * np.maximum(-taken_off, 0)
    # A process that saw the machine well is not outvoted by those that did not.
    clear = doubts <= doubts.min() + _AS_CLEAR
    kept = [_observed(now[index], new[index]) for index in np.flatnonzero(clear)]
    floor = max(HOST_SPREAD, streaming.spread if streaming else 0)
    estimate = between([_observed(*each) for each in zip(was, old, strict=True)], kept, floor)
    return estimate.widened(float(doubts[clear].mean()), float(faster[clear].mean()))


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


def _centres(
    before: Sequence[Process],
    after: Sequence[Process],
    metric: str,
    streaming: Streaming | None,
    *,
    same_canary: bool,
) -> tuple[list[Centre], list[Centre]]:
    """Each process's time under the baseline's usual conditions."""
    columns = [_columns(process, metric) for process in (*before, *after)]
    probes = sorted(set.intersection(*map(set, columns)) - _METRICS - {PROBE})
    tables = [_table(each, metric, probes, streaming) for each in columns]
    old, new = tables[: len(before)], tables[len(before) :]
    usual = np.median(np.vstack([table.probes[table.quiet] for table in old]), axis=0)
    if not same_canary:
        shift = usual - np.median(np.vstack([table.probes[table.quiet] for table in new]), axis=0)
        new = [replace(table, probes=table.probes + shift) for table in new]

    # A process that helped to make the fit would look closer to the others than a new one will.
    others = [old[:index] + old[index + 1 :] if len(old) > 2 else old for index in range(len(old))]
    weight = 1 - streaming.share if streaming else 1.0
    response = Response(old, weight)
    return (
        [
            Response(rest, weight).centre(table, usual)
            for table, rest in zip(old, others, strict=True)
        ],
        [response.centre(table, usual) for table in new],
    )


def _observed(centre: Centre, series: Series) -> Observation:
    error = math.hypot(series.error, _MATCHING_ERROR * centre.correction)
    return Observation(math.exp(min(centre.time, 50)), error)


def _cpu_share(process: Process) -> float:
    values = process.levels[0].values
    return values.get("cpu", math.inf) / max(values.get("wall", 1), 1e-9)


def _columns(process: Process, metric: str) -> Mapping[str, Sequence[float]]:
    blocks, levels = process.blocks, process.levels
    lengths = set(map(len, blocks.values()))
    if metric in blocks and "canary" in blocks and len(lengths) == 1 and 0 not in lengths:
        return blocks
    return {metric: [x.values[metric] for x in levels], "canary": [x.canary_ms for x in levels]}


def _table(
    columns: Mapping[str, Sequence[float]],
    metric: str,
    probes: list[str],
    streaming: Streaming | None,
) -> Table:
    logs = {name: np.log(np.maximum(column, 1e-9)) for name, column in columns.items()}
    speeds = (logs["canary"] + logs.get("parallel", logs["canary"])) / 2
    quiet = speeds <= speeds.min() + math.log(SAME_SPEED)
    reach = np.array([_REACH.get(name, 1.0) for name in probes])
    times = logs[metric]
    if streaming and PROBE in columns:
        times = times - streaming.slowdown(columns[PROBE])
    matrix = np.column_stack([logs[name] for name in probes])
    return Table(times, matrix, quiet, reach)


def _queueing(processes: Sequence[Process], metric: str) -> "np.typing.NDArray[np.float64]":
    return np.array([queueing(process.levels[0], metric) for process in processes])


def queueing(level: Level, metric: str) -> float:
    """The log of how many times faster the samples could have been without queueing."""
    if level.parallel_canary_ms:
        # Threads spin while they wait for a queued one, and two on one core lose a time slice at
        # every barrier: 70x was measured.
        return -math.log(max(0.004, 1 - 1.5 * level.waiting))
    return 0.0 if metric == "cpu" else -math.log(max(0.02, 1 - level.waiting))
