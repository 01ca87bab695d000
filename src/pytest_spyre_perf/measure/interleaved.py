"""This module times two workloads that take turns in one process, for `compare`."""

import math
import random
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..rules.metrics import WALL
from ..stats.interval import Estimate, Observation, paired
from ..stats.series import error_of_median
from ..stats.turns import log_ratios
from ..system.clock import CLOCK
from ..text.errors import InputError
from .benchmark import Benchmark
from .instruments.stopwatch import Stopwatch
from .interference import repeating

_LOOK_EVERY_S = 1.0


def interleave(
    both: Sequence[Benchmark], bar: float, max_time_s: float | None
) -> tuple[Estimate, list[str]]:
    """Return the change from the first one's time to the second's, and the faults of either.

    Timing stops early where the speed-up is clearly above or below `bar`.
    """
    candidate, reference = (cast(Stopwatch, each.instruments["stopwatch"]) for each in both)
    sides, order = [candidate, reference], random.Random()
    thresholds = candidate.bench.thresholds
    start, cap_s = CLOCK.seconds(), max_time_s or thresholds.compare_s
    least_turns = 2 if max_time_s else thresholds.compare_blocks
    look_s = min(_LOOK_EVERY_S, cap_s)
    while True:
        order.shuffle(sides)
        for side in sides:
            with repeating():
                side.sampler.turn()
            if side.sampler.always_recompiles:
                raise InputError(side.subject.fault() or side.fault())
        spent_s = CLOCK.seconds() - start
        if spent_s < look_s or candidate.sampler.turns < least_turns:
            continue
        look_s = min(cap_s, spent_s + _LOOK_EVERY_S)
        estimate = _estimate(candidate, reference)
        half = math.log((1 + estimate.high) / max(1 + estimate.low, 1e-9)) / 2
        distance = abs(math.log((1 + estimate.change) / bar))
        clear = half < thresholds.compare_floor or distance > thresholds.compare_margin + 3 * half
        waits = any(side.sampler.samples().undecided > thresholds.worth_waiting for side in sides)
        if spent_s >= cap_s or (clear and not waits):
            return estimate, [fault for each in both if (fault := each.subject.fault())]


def _estimate(candidate: Stopwatch, reference: Stopwatch) -> Estimate:
    first, second = (side.sampler.timings()[0] for side in (candidate, reference))
    logs, thresholds = log_ratios(first, second, WALL), candidate.bench.thresholds
    blocks = np.array_split(logs, min(thresholds.compare_blocks, len(logs)))
    # The error of a recurring cost is common to all blocks, so averaging them must not shrink it.
    shared = math.hypot(first.metrics[WALL].error, second.metrics[WALL].error) * len(blocks) ** 0.5
    ratios = [
        Observation(math.exp(np.median(block)), math.hypot(error_of_median(block), shared))
        for block in blocks
    ]
    return paired(first.metrics[WALL].value, ratios, thresholds.compare_floor, thresholds)
