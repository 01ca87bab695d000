"""Two workloads taking turns in one process."""

import math
import random

from ..clock import CLOCK
from ..errors import InputError
from ..model import Level
from ..stats import matching
from ..stats.interval import Estimate
from ..stats.windows import level
from .meter import Meter, repeating
from .subject import Subject

_TIME_S = 5.0
_LOOK_EVERY_S = 1.0
_BLOCKS = 6
_BLOCK_SPREAD = 0.005
"""Least spread assumed between stretches of one contest."""

_PRECISE = 0.005


def contest(meter: Meter, candidate: Subject, reference: Subject, bar: float) -> Estimate:
    """From the candidate's time to the reference's. It stops early far from a speed-up of `bar`."""
    turns: tuple[list[Level], list[Level]] = ([], [])
    sides = list(zip((candidate, reference), turns, strict=True))
    order = random.Random()
    start, cap_s = CLOCK.seconds(), meter.max_time_s or _TIME_S
    look_s = min(_LOOK_EVERY_S, cap_s)
    while True:
        order.shuffle(sides)
        for subject, taken in sides:
            with repeating():
                windows = subject.sampler.turn()
            if not windows:
                raise InputError(subject.fault() or "a workload kept recompiling; fix its inputs")
            taken.append(level(windows))
        spent_s = CLOCK.seconds() - start
        if spent_s < look_s or len(turns[0]) < (2 if meter.max_time_s else _BLOCKS):
            continue
        look_s = min(cap_s, spent_s + _LOOK_EVERY_S)
        estimate = _estimate(*turns)
        half = math.log((1 + estimate.high) / max(1 + estimate.low, 1e-9)) / 2
        distance = abs(math.log((1 + estimate.change) / bar))
        if spent_s >= cap_s or half < _PRECISE or distance > 0.05 + 3 * half:
            return estimate


def _estimate(first: list[Level], second: list[Level]) -> Estimate:
    size = math.ceil(len(first) / _BLOCKS)
    blocks = [(first[i : i + size], second[i : i + size]) for i in range(0, len(first), size)]
    return matching.in_turns(blocks, "wall", _BLOCK_SPREAD)
