"""How a workload's time follows the probes, as far as its own baseline shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .series import LOWER_QUARTILE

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


class Response:
    """A linear fit that never reaches beyond the conditions it saw."""

    def __init__(self, tables: Sequence[Table]) -> None:
        times = np.concatenate([table.times for table in tables])
        probes = np.vstack([table.probes for table in tables])
        self._range = probes.min(axis=0) - _MARGIN, probes.max(axis=0) + _MARGIN
        x, y = probes - probes.mean(axis=0), times - times.mean()
        # Few stretches leave room for chance fits, so they are held back harder.
        ridge = _RIDGE * max(len(y), 1600 / len(y)) * np.eye(x.shape[1])
        self._slopes = np.linalg.solve(x.T @ x + ridge, x.T @ y)

    def centre(self, table: Table, usual: NDArray[np.float64]) -> tuple[float, float]:
        """The process's log time had the probes been `usual`, and the correction behind it."""
        corrections = (np.clip(table.probes[table.quiet], *self._range) - usual) @ self._slopes
        time = np.quantile(table.times[table.quiet] - corrections, LOWER_QUARTILE)
        return float(time), float(np.median(corrections))
