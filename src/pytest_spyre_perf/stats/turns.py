"""This module compares workloads that took turns, by comparing each turn with its opposite."""

import math
from collections.abc import Sequence

import numpy as np

from ..model import Process
from ..rules.thresholds import Thresholds
from .interval import Estimate, Observation, paired
from .series import error_of_median


def between_pairs(
    pairs: Sequence[tuple[Process, Process]], metric: str, thresholds: Thresholds
) -> Estimate:
    """Estimate the change in a metric from one ratio for each pair of processes."""
    ratios = []
    for before, after in pairs:
        logs = log_ratios(before, after, metric)
        errors = (side.metrics[metric].error for side in (before, after))
        error = math.hypot(error_of_median(logs), *errors)
        ratios.append(Observation(math.exp(np.median(logs)), error))
    was = float(np.median([before.metrics[metric].value for before, _ in pairs]))
    return paired(was, ratios, thresholds.pair_floor, thresholds)


def log_ratios(before: Process, after: Process, metric: str) -> list[float]:
    """Return the log ratio of the times for each turn that both processes took."""
    turns = zip(before.blocks[metric], after.blocks[metric], strict=False)
    return [math.log(max(new, 1e-9) / max(old, 1e-9)) for old, new in turns]
