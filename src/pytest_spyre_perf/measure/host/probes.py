"""A probe is fixed work beside the samples, whose time shows how fast the machine is now.

Baselines store these times, so a probe whose work changes must change its name too.
"""

from collections.abc import Callable

import numpy as np
import torch

from ...system.clock import CLOCK

_GRAIN = 32768
"""torch gives each thread at least this many elements of a tensor."""


class Probes:
    """There are several probes, as other load slows Python, ops and arithmetic unequally."""

    def __init__(self) -> None:
        # The serial probes wake none of torch's threads, which would spin through the next sample.
        # They touch so little memory that the workload's data stays in the cache.
        self._words = [str(number) for number in range(150)]
        self._squares = np.ones((3, 64, 64), np.float32)  # BLAS uses threads for larger ones.
        self._tiny = torch.ones(4, 8, dtype=torch.float32, device="cpu")
        self._matrices = torch.ones(2, 96, 96, dtype=torch.float32, device="cpu").unbind()
        self._wide: tuple[torch.Tensor, ...] = ()

    def run(self, *, parallel: bool) -> dict[str, float]:
        """Return each probe's milliseconds. `parallel` adds probes on all of torch's threads."""
        serial = {
            "python": _best_ms(self._interpret),
            "ops": _best_ms(self._dispatch),
            "arithmetic": _best_ms(self._multiply),
        }
        return serial | self._threaded() if parallel else serial

    def _threaded(self) -> dict[str, float]:
        size = _GRAIN * torch.get_num_threads()
        if not self._wide or len(self._wide[0]) != size:
            self._wide = torch.ones(2, size, dtype=torch.float32, device="cpu").unbind()
        (source, target), (matrix, product) = self._wide, self._matrices
        array = source.numpy()

        def transfer() -> None:
            array.fill(1)
            torch.neg(source, out=source)

        return {
            # This probe is as slow as the slowest core.
            "parallel": _best_ms(lambda: torch.sigmoid(source, out=target), 3),
            "parallel_multiply": _best_ms(lambda: torch.mm(matrix, matrix, out=product)),
            # This probe is twice as slow between cores that share no cache. It computes almost
            # nothing, so that it changes as much as any workload can.
            "transfer": _best_ms(transfer),
        }

    def _interpret(self) -> None:
        lengths = {}
        for word in self._words:
            lengths[word] = len(word) + max(1, 2)

    def _dispatch(self) -> None:
        """Run many different ops, so that the code outgrows the caches as a model's does."""
        x = self._tiny
        for unary in (torch.exp, torch.log, torch.sqrt, torch.neg, torch.abs, torch.floor):
            unary(x)
        for other in (torch.sign, torch.reciprocal, torch.square, torch.isnan, torch.zeros_like):
            other(x)
        for binary in (torch.sub, torch.div, torch.maximum, torch.eq, torch.lt, torch.fmod):
            binary(x, x)
        x.cumsum(1).flip(0).roll(1).clamp(0, 1).masked_fill(x > 1, 0).clone().var()
        torch.stack(x.split(2)).unsqueeze(0).expand(2, 2, 2, 8).reshape(8, 8).sort()
        torch.nn.functional.pad(x.gather(1, x.long()).repeat(2, 1), (1, 1)).argmax().prod()

    def _multiply(self) -> None:
        left, right, product = self._squares
        for _ in range(4):
            np.matmul(left, right, out=product)


def _best_ms(work: Callable[[], object], tries: int = 2) -> float:
    times = []
    for _ in range(tries):
        start = CLOCK.wall_ns()
        work()
        times.append(CLOCK.wall_ns() - start)
    return max(min(times), 1) / 1e6
