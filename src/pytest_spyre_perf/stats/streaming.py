"""Taking the state of the memory system out of a memory-bound workload's times.

This is the one probe that rescales by a fixed rule. It moves as many bytes as the workload's
largest op, so its time is a part of the call's, and that part follows it one for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..model import Process

PROBE = "stream"

_NOT_STREAMED = 2.0
"""A call that is this many times faster than the probe cannot be reading all of its input."""

_NOISE = 0.04
"""The usual spread between processes of a call that only streams, relative to its probe."""


@dataclass(frozen=True)
class Streaming:
    """What a baseline says about its probe."""

    share: float
    """Of the call's time."""
    usual_ms: float

    @classmethod
    def of(cls, before: Sequence[Process], after: Sequence[Process]) -> Self | None:
        """None unless all ran the same probe, and the baseline's workload kept in step with it."""
        everyone = [*before, *after]
        if len({p.stream_mb for p in everyone}) > 1 or not all(map(_has_probe, everyone)):
            return None
        wall, probe = (
            np.array([max(np.median(p.blocks[name]), 1e-9) for p in before])
            for name in ("wall", PROBE)
        )
        share = float(np.median(probe / wall))
        found = cls(min(1.0, share), float(np.median(probe)))
        spread = np.std(np.log(wall) - found.slowdown(probe))
        in_step = spread <= max(float(np.std(np.log(wall))), 2 * _NOISE)
        return found if in_step and share < _NOT_STREAMED else None

    @property
    def spread(self) -> float:
        """The least spread between processes that rescaled times can have."""
        return self.share * _NOISE

    def slowdown(self, probe_ms: Sequence[float] | NDArray[np.float64]) -> NDArray[np.float64]:
        """The log of how much longer than usual the call takes beside each of these readings."""
        ratios = np.maximum(probe_ms, 1e-9) / self.usual_ms
        return np.asarray(np.log(1 - self.share + self.share * ratios), dtype=float)


def _has_probe(process: Process) -> bool:
    lengths = {len(column) for column in process.blocks.values()}
    return (
        {"wall", "canary", PROBE} <= set(process.blocks) and len(lengths) == 1 and 0 not in lengths
    )
