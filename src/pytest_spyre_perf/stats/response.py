"""How a workload's time follows the probes, as far as its own baseline shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .series import LOWER_QUARTILE, MEDIAN

_RIDGE = 0.0002
"""Keeps a probe that hardly moved from being fitted to noise."""

_MARGIN = 0.05
"""How far past the baseline's range a probe is still believed."""


@dataclass(frozen=True)
class Table:
    """One process's stretches, in logs: a time, and a row of probes, for each."""

    times: NDArray[np.float64]
    probes: NDArray[np.float64]
    quiet: NDArray[np.bool_]
    """The stretches of its quietest level."""
    reach: NDArray[np.float64]
    """For each probe, how much of its slowdown any workload might share."""


@dataclass(frozen=True)
class Centre:
    """All as logs."""

    time: float
    correction: float
    slower: float
    """How much a machine slower than the baseline ever saw could explain, beyond `correction`."""
    faster: float


class Response:
    """A linear fit that never reaches beyond the conditions it saw."""

    def __init__(self, tables: Sequence[Table], share: float = 1.0) -> None:
        """`share` is the part of the call that these probes can speak for."""
        self._share = share
        times = np.concatenate([table.times for table in tables])
        probes = np.vstack([table.probes for table in tables])
        self._range = probes.min(axis=0) - _MARGIN, probes.max(axis=0) + _MARGIN
        x, y = probes - probes.mean(axis=0), times - times.mean()
        # Few stretches leave room for chance fits, so they are held back harder.
        ridge = _RIDGE * max(len(y), 1600 / len(y)) * np.eye(x.shape[1])
        self._slopes = share * np.linalg.solve(x.T @ x + ridge, x.T @ y)

    def centre(self, table: Table, usual: NDArray[np.float64]) -> Centre:
        """A process's time had the probes been `usual`, from its most familiar stretches."""
        seen = np.clip(table.probes, *self._range)
        reach = np.maximum(self._share * table.reach, np.minimum(self._slopes, 1))
        unseen = (table.probes - seen) * reach
        slower, faster = (np.maximum(side, 0).max(axis=1) for side in (unseen, -unseen))
        familiar = slower <= slower.min() + _MARGIN
        if (familiar & table.quiet).any():
            familiar &= table.quiet
        corrections = (seen[familiar] - usual) @ self._slopes
        # The rest of the call was rescaled by a probe, whose noise makes times too low as well.
        quantile = self._share * LOWER_QUARTILE + (1 - self._share) * MEDIAN
        time = np.quantile(table.times[familiar] - corrections, quantile)
        rest = (np.median(each) for each in (corrections, slower[familiar], faster[familiar]))
        return Centre(float(time), *map(float, rest))
