"""When each token of a generating workload was ready."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ..rules.metrics import FIRST_TOKEN, PER_TOKEN
from ..system.clock import CLOCK
from ..text.errors import InputError

_MOST = 1_000_000


class Tokens:
    """Also a streamer for transformers' `generate`."""

    def __init__(self, synchronize: Callable[[], None] | None = None) -> None:
        self._synchronize = synchronize
        self._marks_ns: deque[int] = deque(maxlen=_MOST)
        self._prompt_seen = False
        self.gaps_ms: deque[float] = deque(maxlen=_MOST)
        """Between one token and the next, in every timed call."""

    def mark(self, count: int = 1) -> None:
        """A token is ready only once the device has finished it."""
        if self._synchronize:
            self._synchronize()
        self._marks_ns.extend([CLOCK.wall_ns()] * count)

    def put(self, value: Any) -> None:
        """The prompt comes first. Assisted decoding then gives several tokens at once."""
        if self._prompt_seen:
            self.mark(value.shape[1] if getattr(value, "ndim", 1) == 2 else 1)
        self._prompt_seen = True

    def end(self) -> None:
        """The next `put` is a prompt again."""
        self._prompt_seen = False

    def begin(self) -> None:
        """Before a timed call."""
        self._marks_ns.clear()
        self.end()

    @property
    def marked(self) -> int:
        """Since `begin`."""
        return len(self._marks_ns)

    def times_ms(self, start_ns: int, expected: int) -> dict[str, float]:
        """Of the call that began then. `expected` is how many tokens the first call marked."""
        marks = self._marks_ns
        if len(marks) < min(expected, 2):
            raise InputError(
                f"a call marked {len(marks)} tokens where the first marked {expected}, so it "
                "probably stopped early; fix its length, as min_new_tokens does"
            )
        times = {FIRST_TOKEN: (marks[0] - start_ns) / 1e6}
        if expected > 1:
            self.gaps_ms.extend((after - before) / 1e6 for before, after in pairwise(marks))
            times[PER_TOKEN] = (marks[-1] - marks[0]) / 1e6 / (len(marks) - 1)
        return times
