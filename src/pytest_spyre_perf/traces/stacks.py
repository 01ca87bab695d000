"""This module tells which line of the user's code was running at a given time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .events import Event


class Stacks:
    """This cuts each thread's time into stretches that belong to the innermost user frame."""

    def __init__(self, frames: Sequence[Event]) -> None:
        self._starts: defaultdict[int, list[float]] = defaultdict(list)
        self._sources: defaultdict[int, list[str]] = defaultdict(list)
        stacks: defaultdict[int, list[Event]] = defaultdict(list)
        for frame in frames:
            self._unwind(stacks[frame.lane], frame.start_ns)
            stacks[frame.lane].append(frame)
            self._begin(frame.lane, frame.start_ns, frame.name)
        for stack in stacks.values():
            self._unwind(stack, float("inf"))

    def at(self, lane: int, time_ns: float) -> str:
        """Return the `file:line` that ran at this time, or "" outside the user's code."""
        index = bisect_right(self._starts[lane], time_ns)
        return self._sources[lane][index - 1] if index else ""

    def during(self, lane: int, start_ns: float, end_ns: float) -> Iterator[tuple[str, float]]:
        """Yield each `file:line` that ran in a window, with its nanoseconds."""
        starts, sources = self._starts[lane], self._sources[lane]
        index = max(0, bisect_right(starts, start_ns) - 1)
        while index + 1 < len(starts) and starts[index] < end_ns:
            yield sources[index], min(end_ns, starts[index + 1]) - max(start_ns, starts[index])
            index += 1

    def _unwind(self, stack: list[Event], until_ns: float) -> None:
        while stack and stack[-1].end_ns <= until_ns:
            done = stack.pop()
            self._begin(done.lane, done.end_ns, stack[-1].name if stack else "")

    def _begin(self, lane: int, time_ns: float, source: str) -> None:
        starts = self._starts[lane]
        starts.append(max(time_ns, starts[-1]) if starts else time_ns)
        self._sources[lane].append(source)
