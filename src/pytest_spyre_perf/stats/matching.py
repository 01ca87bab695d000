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

from ..model import Level, Process
from .interval import HOST_SPREAD, PAIR_SPREAD, Estimate, Observation, between, paired
from .response import Response, Table
from .series import robust_deviation
from .windows import LITTLE_WAITING, SAME_SPEED, slowness

_MARGIN = 0.06
"""Canaries differ by this much between undisturbed processes."""

_MATCHING_ERROR = 0.15
"""Relative error of a correction: disturbed samples are noisier than quiet ones."""

_LEAST_TURNS = 4
_METRICS = {"wall", "cpu", "device"}


def stored(
    before: Sequence[Process], after: Sequence[Process], metric: str, *, same_canary: bool = True
) -> Estimate:
    """Compare processes from different times. An upgrade may have changed the canary itself."""
    old, new = ([p.metrics[metric] for p in side] for side in (before, after))
    everyone = [*before, *after]
    if not all(p.levels and all(metric in x.values for x in p.levels) for p in everyone):
        return between(old, new, HOST_SPREAD)
    parallel = all(p.levels[0].parallel_canary_ms for p in everyone)
    speeds = np.array([_speed(x, parallel) for p in before for x in p.levels])
    old_speeds, new_speeds = (
        np.array([_speed(p.levels[0], parallel) for p in side]) for side in (before, after)
    )
    if not same_canary:
        new_speeds += old_speeds.min() - new_speeds.min()
    matched = np.clip(new_speeds, speeds.min() - _MARGIN, speeds.max() + _MARGIN)
    beyond = new_speeds - matched
    queued = _queueing(after, metric) - _queueing(before, metric).min()
    doubts = np.maximum(beyond, 0) + np.maximum(queued, 0)
    # A process that saw the machine well is not outvoted by those that did not.
    clear = doubts <= doubts.min() + LITTLE_WAITING

    was, now = _observations(before, after, metric, same_canary=same_canary)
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


def _observations(
    before: Sequence[Process], after: Sequence[Process], metric: str, *, same_canary: bool
) -> tuple[list[Observation], list[Observation]]:
    """Each process's time under the baseline's usual conditions."""
    columns = [_columns(process, metric) for process in (*before, *after)]
    probes = sorted(set.intersection(*map(set, columns)) - _METRICS)
    tables = [_table(each, metric, probes) for each in columns]
    old, new = tables[: len(before)], tables[len(before) :]
    usual = np.median(np.vstack([table.probes[table.quiet] for table in old]), axis=0)
    if not same_canary:
        shift = usual - np.median(np.vstack([table.probes[table.quiet] for table in new]), axis=0)
        new = [replace(table, probes=table.probes + shift) for table in new]

    def observe(process: Process, table: Table, fitted_to: list[Table]) -> Observation:
        time, correction = Response(fitted_to).centre(table, usual)
        error = math.hypot(process.metrics[metric].error, _MATCHING_ERROR * correction)
        return Observation(math.exp(min(time, 50)), error)

    # A process that helped to make the fit would look closer to the others than a new one will.
    others = [old[:index] + old[index + 1 :] if len(old) > 2 else old for index in range(len(old))]
    return (
        [observe(*each) for each in zip(before, old, others, strict=True)],
        [observe(process, table, old) for process, table in zip(after, new, strict=True)],
    )


def _columns(process: Process, metric: str) -> Mapping[str, Sequence[float]]:
    blocks, levels = process.blocks, process.levels
    lengths = set(map(len, blocks.values()))
    if metric in blocks and "canary" in blocks and len(lengths) == 1 and 0 not in lengths:
        return blocks
    return {metric: [x.values[metric] for x in levels], "canary": [x.canary_ms for x in levels]}


def _table(columns: Mapping[str, Sequence[float]], metric: str, probes: list[str]) -> Table:
    logs = {name: np.log(np.maximum(column, 1e-9)) for name, column in columns.items()}
    speeds = (logs["canary"] + logs.get("parallel", logs["canary"])) / 2
    quiet = speeds <= speeds.min() + math.log(SAME_SPEED)
    return Table(logs[metric], np.column_stack([logs[name] for name in probes]), quiet)


def _queueing(processes: Sequence[Process], metric: str) -> "np.typing.NDArray[np.float64]":
    return np.array([queueing(process.levels[0], metric) for process in processes])


def queueing(level: Level, metric: str) -> float:
    """The log of how many times faster the samples could have been without queueing."""
    if level.parallel_canary_ms:
        # Threads spin while they wait for a queued one, and two on one core lose a time slice at
        # every barrier: 70x was measured.
        return -math.log(max(0.004, 1 - 1.5 * level.waiting))
    return 0.0 if metric == "cpu" else -math.log(max(0.02, 1 - level.waiting))
