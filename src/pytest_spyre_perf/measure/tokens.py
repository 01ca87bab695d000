"""This module notes when each token of a generating workload was ready."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ..rules.metrics import FIRST_TOKEN, PER_TOKEN
from ..system.clock import CLOCK
from ..text.errors import InputError

_MOST = 1_000_000


class Tokens:
    """This collects the times of tokens. It is also a streamer for transformers' `generate`."""

    def __init__(self, synchronize: Callable[[], None] | None = None) -> None:
        self._synchronize = synchronize
        self._marks_ns: deque[int] = deque(maxlen=_MOST)
        self._prompt_seen = False
        self.gaps_ms: deque[float] = deque(maxlen=_MOST)
        """`gaps_ms` holds the time from each token to the next, over all timed calls."""

    def mark(self, count: int = 1) -> None:
        """Note that `count` tokens are ready, once the device has finished them."""
        if self._synchronize:
            self._synchronize()
        self._marks_ns.extend([CLOCK.wall_ns()] * count)

    def put(self, value: Any) -> None:
        """Take the prompt from `generate`, and after it each token or group of tokens."""
        if self._prompt_seen:
            self.mark(value.shape[1] if getattr(value, "ndim", 1) == 2 else 1)
        self._prompt_seen = True

    def end(self) -> None:
        """End a generation, so that the next `put` is taken for a prompt."""
        self._prompt_seen = False

    def begin(self) -> None:
        """Forget the marks so far. Call this before each timed call."""
        self._marks_ns.clear()
        self.end()

    @property
    def marked(self) -> int:
        """Return how many tokens were marked since `begin`."""
        return len(self._marks_ns)

    def times_ms(self, start_ns: int, expected: int) -> dict[str, float]:
        """Return the last call's token times. `expected` is the first call's token count."""
        marks = self._marks_ns
        if len(marks) < min(expected, 2):
            raise InputError(
                f"a call marked {len(marks)} tokens where the first marked {expected}, so it "
                "probably stopped early; give it a fixed length, as with min_new_tokens="
            )
        times = {FIRST_TOKEN: (marks[0] - start_ns) / 1e6}
        if expected > 1:
            self.gaps_ms.extend((after - before) / 1e6 for before, after in pairwise(marks))
            times[PER_TOKEN] = (marks[-1] - marks[0]) / 1e6 / (len(marks) - 1)
        return times
