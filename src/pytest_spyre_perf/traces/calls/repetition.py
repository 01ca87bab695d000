"""This module finds the calls in a sequence of work by looking for what repeats."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low

_MOST_TRAILING_STRAYS = 3
_MOST_REPEATS_IN_A_CALL = 64
_PAUSE = 3.0
"""Between calls the device rests at least this many times longer than within one."""
_UNLIKE = 1.5
"""Work that takes this many times longer than other work is not a repeat of it."""


@dataclass(frozen=True)
class Repetition:
    """Call `i` holds the items from `bounds[i]` up to `bounds[i + 1]`."""

    bounds: tuple[int, ...]
    convincing: bool
    """`convincing` is false where the repeats could as well be the layers of a single call."""


def find_repetition(
    items: Sequence[Hashable], durations: Sequence[float], pauses: Sequence[float]
) -> Repetition | None:
    """Find repeats among `items`, if any. `pauses[i]` is the idle time before item `i`."""
    counts = Counter(items)
    places = [index for index, item in enumerate(items) if counts[item] > 1]
    numbers = {item: number for number, item in enumerate(counts)}
    first, end, period = _longest_run([numbers[items[place]] for place in places])
    if not period or 2 * (end - first) < len(items):
        return None
    run = places[first:end]
    if run[-1] + 1 - run[0] - len(run) > max(1, len(run) // 50):
        return None  # Too many one-off items lie between for these to be the same call again.
    # Where a part of a call is left over, it is at the end unless the pauses say otherwise.
    repeats, spare = divmod(len(run), period)
    phase = max(range(spare + 1), key=lambda shift: pauses[run[shift + period]])
    bounds = [*run[phase::period][:repeats], run[phase + repeats * period - 1] + 1]
    bounds = bounds[:: _repeats_per_call(bounds, durations, pauses)]

    totals = [sum(durations[start:stop]) for start, stop in pairwise(bounds)]
    later = totals[1:]  # The first call may be cold.
    usual = median_low(later)
    alike = 2 * sum(usual / _UNLIKE <= total <= usual * _UNLIKE for total in later) > len(later)
    short_lead = bounds[0] <= max(3, bounds[1] - bounds[0], len(items) // 10)
    light_tail = sum(durations[run[-1] + 1 :]) <= 0.02 * sum(totals)
    # `mm, add, add` is one call, and not a warm-up that two calls follow.
    once = sum(time for item, time in zip(items, durations, strict=True) if counts[item] == 1)
    slight = bool(once) and (len(totals) < 3 or (period == 1 and once > sum(totals)))
    plain = alike and short_lead and light_tail and not slight
    convincing = _pauses_agree(bounds, pauses) or plain
    return Repetition(tuple(bounds), convincing)


def _longest_run(items: list[int]) -> tuple[int, int, int]:
    """Return the start, end and period of the longest repeating stretch that ends near the end."""
    best = (0, 0, 0)
    for end in range(len(items), max(0, len(items) - _MOST_TRAILING_STRAYS - 1), -1):
        if end <= best[1] - best[0]:
            break
        backwards = items[:end][::-1]
        # The Knuth-Morris-Pratt failure function gives the shortest period of every prefix.
        borders, border = [0], 0
        for length, item in enumerate(backwards[1:], 2):
            while border and item != backwards[border]:
                border = borders[border - 1]
            border += item == backwards[border]
            borders.append(border)
            if 2 * border >= length > best[1] - best[0]:
                best = (end - length, end, length - border)
    return best


def _repeats_per_call(
    bounds: list[int], durations: Sequence[float], pauses: Sequence[float]
) -> int:
    """Tell from durations and pauses how many repeats of the names make up one call."""
    repeats = len(bounds) - 1
    totals = [sum(durations[start:stop]) for start, stop in pairwise(bounds)]
    before = [pauses[start] for start in bounds[:-1]]
    for size in range(2, min(repeats // 2, _MOST_REPEATS_IN_A_CALL) + 1):
        if repeats % size:
            continue
        columns = [totals[offset::size] for offset in range(size)]
        if max(map(min, columns)) > _UNLIKE * min(map(max, columns)):
            return size
        within = max(pause for index, pause in enumerate(before) if index % size)
        # A single long pause may be a hiccup; it takes two to make a rhythm.
        if repeats >= 3 * size and min(before[size::size]) > _PAUSE * within:
            return size
    return 1


def _pauses_agree(bounds: list[int], pauses: Sequence[float]) -> bool:
    within = [max(pauses[start + 1 : stop], default=0) for start, stop in pairwise(bounds)]
    between = min(pauses[start] for start in bounds[1:-1])
    return bounds[1] - bounds[0] > 1 and between > _PAUSE * median(within)
