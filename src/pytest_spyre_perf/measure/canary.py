"""Fixed work beside the samples, whose time shows how the machine is running now.

A baseline holds these times, so a probe that changes must change its name.
"""

from collections.abc import Callable

import numpy as np
import torch

from ..clock import CLOCK

_GRAIN = 32768
"""The elements that torch gives one thread."""

_STREAMED, _STRIDE = 1 << 21, 1 << 15
_CACHE_LINE = 16
"""In elements."""


class Canary:
    """Neighbours slow arithmetic, the interpreter, memory and threads by different amounts."""

    def __init__(self) -> None:
        # Until glibc has freed a block this large, it returns smaller ones to the system, and each
        # call pays page faults that depend on which tests ran before.
        np.empty(31 << 20, np.uint8)
        # Not torch, whose threads would spin through the next sample; and small enough to leave
        # the workload's data in the cache.
        self._angles, self._sines = np.linspace(0, 1, 2048), np.empty(2048)
        self._square, self._product = np.ones((2, 48, 48), np.float32)
        self._words = [str(number) for number in range(150)]
        self._stream, self._position = np.ones(_STREAMED, np.float32), 0
        self._lines = np.random.default_rng(0).permutation(_STREAMED // _CACHE_LINE) * _CACHE_LINE
        self._gathered = np.empty(len(self._lines), np.float32)
        self._matrices = torch.ones(2, 96, 96, dtype=torch.float32, device="cpu").unbind()
        self._wide: tuple[torch.Tensor, ...] = ()

    def serial_ms(self) -> float:
        """The canary proper, on the calling thread."""
        return _best_ms(lambda: np.sin(self._angles, out=self._sines), 3)

    def cache_ms(self) -> float:
        """Scattered reads, which show how much of the shared cache is ours. They empty the rest."""
        return _best_ms(lambda: self._stream.take(self._lines, out=self._gathered, mode="clip"), 3)

    def probes_ms(self, *, parallel: bool) -> dict[str, float]:
        """The canary, and finer probes for a workload on one thread or on all of torch's."""
        if not parallel:
            return {
                "canary": self.serial_ms(),
                "python": _best_ms(self._interpret),
                "multiply": _best_ms(self._multiply),
                "memory": _best_ms(self._read),
            }
        size = _GRAIN * torch.get_num_threads()
        if not self._wide or len(self._wide[0]) != size:
            self._wide = torch.ones(2, size, dtype=torch.float32, device="cpu").unbind()
        (source, target), (matrix, product) = self._wide, self._matrices
        array = source.numpy()

        def hand_over() -> None:
            array.fill(1)
            torch.sigmoid(source, out=target)

        return {
            "canary": self.serial_ms(),
            "memory": _best_ms(self._read),
            # As slow as the slowest core.
            "parallel": _best_ms(lambda: torch.sigmoid(source, out=target), 3),
            # Slower between cores that share no cache.
            "handover": _best_ms(hand_over),
            "parallel_multiply": _best_ms(lambda: torch.mm(matrix, matrix, out=product)),
        }

    def _interpret(self) -> None:
        lengths = {}
        for word in self._words:
            lengths[word] = len(word) + max(1, 2)

    def _multiply(self) -> None:
        for _ in range(3):
            np.dot(self._square, self._square, out=self._product)

    def _read(self) -> None:
        self._position = (self._position + _STRIDE) % _STREAMED
        self._stream[self._position : self._position + _STRIDE].max()


def _best_ms(work: Callable[[], object], tries: int = 2) -> float:
    times = []
    for _ in range(tries):
        start = CLOCK.wall_ns()
        work()
        times.append(CLOCK.wall_ns() - start)
    return max(min(times), 1) / 1e6
