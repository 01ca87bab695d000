"""Halving a range of commits until each slowdown is traced to its own commit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ...model import Metric, Result
from ...rules.metrics import COMPILE_CALLS, definition

Answer = Literal["slower", "not slower", "cannot tell"]

_COUNTS = ("plan_bytes", "flops", "traffic", "ops", "syncs", "python_calls", COMPILE_CALLS)
_TELLING = 0.01
"""A count that moved by less is unlikely to be behind a slowdown."""


class Comparer(Protocol):
    """Takes one measurement of one test at any commit, or gives None where it cannot run."""

    def compare(self, old: str, new: str, *, again: bool = False) -> Result | None:
        """Time both commits in pairs of processes, with more pairs while the answer is open.

        The answer is remembered, so `again` asks for a second one from new processes.
        """

    def counts(self, commit: str) -> dict[str, float] | None:
        """Count a commit's work, which is exact and much cheaper than a comparison."""

    def narrowed(self, commits: int) -> None:
        """Report that the search has come down to this many commits."""


@dataclass(frozen=True)
class Found:
    """A slowdown that was measured between the commit before `commits` and the last of them."""

    commits: Sequence[str]
    result: Result


def answer(result: Result) -> Answer:
    """Say whether the newer commit is slower."""
    if result.verdict == "regressed":
        return "slower"
    return "not slower" if result.verdict in ("ok", "improved") else "cannot tell"


def deciding(result: Result) -> tuple[str, Metric]:
    """Pick the first metric of a result that regressed, preferring a device's own time."""
    slower = [(name, m) for name, m in result.metrics.items() if m.verdict == "regressed"]
    return min(slower, key=lambda pair: pair[1].source not in ("traced", "predicted"))


class Search:
    """The search for one measurement that is slower at the end of `line` than at its start.

    Half of a range may be inferred to hold the slowdown, but nothing is named unless it was
    measured directly.
    """

    def __init__(self, comparer: Comparer, line: Sequence[str]) -> None:
        self._comparer, self._line = comparer, line
        self._metric, self._least = "", 0.0

    def run(self) -> list[Found]:
        """Return the slowdowns, oldest first."""
        whole = self._compare(0, len(self._line) - 1)
        if whole is None or answer(whole) != "slower":
            return []
        self._metric, metric = deciding(whole)
        self._least = math.log1p(metric.tolerance or 0) / 2
        return self._measured(0, len(self._line) - 1)

    def _measured(self, low: int, high: int) -> list[Found]:
        """Measure the range. Where no part of it is slower by itself, it is named whole."""
        result = self._compare(low, high)
        if result is None or answer(result) != "slower":
            return []
        size = self._size(result)
        inside = self._by_counts(low, high, result) or self._halved(low, high, size)
        if inside or self._was_chance(low, high, result):
            return inside
        return [Found(self._line[low + 1 : high + 1], result)]

    def _was_chance(self, low: int, high: int, result: Result) -> bool:
        """Time a range once more, because a search is drawn to any comparison that erred."""
        name, metric = deciding(result)
        timed = definition(name).rule in ("sampled", "once") and metric.source != "predicted"
        if not timed or high - low == len(self._line) - 1:
            return False
        second = self._comparer.compare(self._line[low], self._line[high], again=True)
        return second is not None and second.verdict not in ("regressed", "suspect")

    def _halved(self, low: int, high: int, size: float) -> list[Found]:
        """Search each half. It finds nothing where each part is within the tolerance."""
        for middle in _from_the_middle(low, high):
            self._comparer.narrowed(high - low)
            if (left := self._compare(low, middle)) is None:
                continue
            rest = size - self._size(left)
            if answer(left) == "slower":
                found = self._measured(low, middle)
                unexplained = rest > self._least or not found
                return found + (self._measured(middle, high) if unexplained else [])
            found = self._inferred(middle, high, rest)
            if not found and answer(left) == "cannot tell":
                return self._inferred(low, middle, self._size(left))
            return found
        return []

    def _inferred(self, low: int, high: int, size: float) -> list[Found]:
        if size <= self._least:
            return []
        return self._halved(low, high, size) or self._measured(low, high)

    def _by_counts(self, low: int, high: int, result: Result) -> list[Found]:
        """Go straight to the commit where the work grew, and let the stopwatch confirm it."""
        grown = {
            name: metric
            for name in _COUNTS
            if (metric := result.metrics.get(name))
            and metric.baseline is not None
            and metric.value > metric.baseline * (1 + _TELLING)
        }
        if not grown or high - low < 3:
            return []
        name, metric = next(iter(grown.items()))
        halfway, before, after = (metric.value + (metric.baseline or 0)) / 2, low, high
        while split := self._counted(before, after, name):
            before, after = (before, split[0]) if split[1] > halfway else (split[0], after)
        step = self._compare(before, after) if after - before == 1 else None
        if step is None or answer(step) != "slower":
            return []
        found = [Found([self._line[after]], step)]
        if self._size(result) - self._size(step) <= self._least:
            return found
        return self._measured(low, before) + found + self._measured(after, high)

    def _counted(self, low: int, high: int, name: str) -> tuple[int, float] | None:
        for middle in _from_the_middle(low, high):
            self._comparer.narrowed(high - low)
            if (counts := self._comparer.counts(self._line[middle])) and name in counts:
                return middle, counts[name]
        return None

    def _compare(self, low: int, high: int) -> Result | None:
        return self._comparer.compare(self._line[low], self._line[high]) if low < high else None

    def _size(self, result: Result) -> float:
        """Return the log of the change, so that the sizes of two halves add up."""
        metric = result.metrics.get(self._metric)
        if metric is None or metric.baseline is None:
            return 0.0
        return math.log(max(metric.value, 1e-9) / max(metric.baseline, 1e-9))


def _from_the_middle(low: int, high: int) -> list[int]:
    """List the commits between, middle first, so that a neighbour stands in for a broken one."""
    return sorted(range(low + 1, high), key=lambda index: abs(2 * index - low - high))
