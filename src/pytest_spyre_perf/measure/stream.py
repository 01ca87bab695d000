"""A probe the size of a memory-bound workload.

Other tenants of a cache or a memory bus slow each size of data differently, so no small probe sees
what they do to a large one. A baseline holds these times: the work must never change.
"""

from collections.abc import Callable

import numpy as np
import torch

from ..clock import CLOCK

_LEAST_PASSES, _MOST_PASSES = 2, 40
_SETTLED_NS = 20_000_000
"""A shared cache takes this long to give way to new data."""


class Stream:
    """Reads one half of a buffer and writes the other."""

    def __init__(self, size_mb: int, queued_ns: Callable[[], int]) -> None:
        self.size_mb, self._queued_ns = size_mb, queued_ns
        self._source, self._target = np.ones((2, size_mb << 17), np.float32)

    def time_ms(self, *, parallel: bool) -> float:
        """Its fastest pass, on the calling thread or on all of torch's."""
        source, target = torch.from_numpy(self._source), torch.from_numpy(self._target)
        passes: list[tuple[int, int]] = []
        settled = CLOCK.wall_ns() + _SETTLED_NS
        while len(passes) < (_MOST_PASSES if CLOCK.wall_ns() < settled else _LEAST_PASSES):
            queued, start = self._queued_ns(), CLOCK.wall_ns()
            if parallel:
                torch.neg(source, out=target)
            else:
                np.negative(self._source, out=self._target)
            passes.append((CLOCK.wall_ns() - start, self._queued_ns() - queued))
        fastest = min(elapsed for elapsed, _ in passes)
        # Queueing is allowed for elsewhere, so it is taken out where no pass escaped it. Linux
        # books a wait when it ends, and for each thread, so the mildest deduction is the safest.
        unqueued = max(elapsed - queued for elapsed, queued in passes)
        return max(min(fastest, unqueued), fastest / 3, 1) / 1e6
