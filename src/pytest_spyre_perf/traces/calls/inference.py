"""This module infers the calls of a capture that has no step annotations."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from math import inf
from operator import attrgetter

from msgspec import Struct

from ...text.quantities import format_ms, plural
from ..events import DURATION, NS_PER_MS, OPS, Call, Capture, Division, Event, outermost, share_out
from .loss import find_loss
from .repetition import find_repetition


def infer_calls(capture: Capture) -> list[Division]:
    """Divide the file into one call and, if its work repeats, into several, likelier first."""
    loss = find_loss(capture)
    units = _units(capture)
    first_ns = units[0].start_ns if units else 0
    last_ns = max((unit.end_ns for unit in units), default=0)
    lane = units[0].lane if units else None
    if lane is None:
        first_ns, last_ns = -inf, inf
    warning = (
        "the file has no step annotations, so all of it counts as one call; if it holds several, "
        "name their span with --between, or between= in a test"
    )
    everything = Call(first_ns, last_ns, capture.kernels, capture.transfers, lane)
    whole = Division([everything], loss, (warning,), inferred=True)
    items = [unit.item for unit in units]
    found = find_repetition(items, [u.work_ns for u in units], [u.pause_ns for u in units])
    if found is None:
        return [whole]
    parts = [units[start:stop] for start, stop in pairwise(found.bounds)]
    starts = [part[0].start_ns for part in parts]
    ends = [max(unit.end_ns for unit in part) for part in parts]
    if lane is None:
        ends[:-1] = starts[1:]
    calls = [
        Call(start, end, [kernel for unit in part for kernel in unit.kernels], lane=lane)
        for part, start, end in zip(parts, starts, ends, strict=True)
    ]
    transfers = share_out(capture.transfers, calls)
    calls = [replace(call, transfers=own) for call, own in zip(calls, transfers, strict=True)]
    noun = "kernel" if capture.kernels else "op"
    warning = (
        f"the file has no step annotations; {len(calls)} calls were inferred from the "
        f"repetition of its {noun} sequence"
    )
    if strays := [*units[: found.bounds[0]], *units[found.bounds[-1] :]]:
        count = sum(len(unit.kernels) or 1 for unit in strays)
        time = format_ms(sum(unit.work_ns for unit in strays) / NS_PER_MS)
        warning += f", leaving out {plural(count, noun)} ({time}) outside them"
    repeated = Division(calls, loss, (warning,), inferred=True)
    # Host times are too noisy to tell calls by, so on the CPU it is enough that every op repeats.
    repeating = [item for item, count in Counter(items).items() if count > 1]
    convincing = found.convincing or not (capture.kernels or len(set(items)) > len(repeating))
    if capture.device == "tenstorrent":
        # tt-metal gates on a report's total, so only plain repeats of a whole model are divided.
        convincing = convincing and not strays and len(set(items)) > 1
    return [repeated, whole] if convincing else [whole, repeated]


class _Unit(Struct, frozen=True, gc=False):
    """A unit is work that surely belongs to one call, such as the kernels of a compiled region."""

    item: Hashable
    start_ns: float
    end_ns: float
    work_ns: float
    pause_ns: float
    kernels: Sequence[Event] = ()
    lane: int | None = None


def _units(capture: Capture) -> list[_Unit]:
    # A span that occurs once may well enclose the whole loop.
    spans = Counter(event.name for event in capture.host if event.role in ("span", "module"))
    tops = defaultdict(list)
    for event in outermost([e for e in capture.host if e.role in OPS or spans[e.name] > 1]):
        tops[event.lane].append(event)
    if not capture.kernels:
        main = max(tops.values(), key=len, default=[])
        return [
            _Unit(e.name, e.start_ns, e.end_ns, e.duration_ns, e.start_ns - last.end_ns, (), e.lane)
            for last, e in pairwise(chain(main[:1], main))
        ]

    timed = all(kernel.timed for kernel in capture.kernels)
    name = attrgetter("name", "detail") if capture.device == "tenstorrent" else attrgetter("name")
    numbers: dict[Hashable, int] = {}
    units = []
    last_end_ns = inf
    for top, kernels in _by_owner(capture.kernels, tops):
        first, last = (kernels[0], kernels[-1]) if timed else (top, top)
        pause_ns = max(0, first.start_ns - last_end_ns)
        last_end_ns = last.start_ns + last.duration_ns
        item = numbers.setdefault(tuple(map(name, kernels)), len(numbers))
        work_ns = sum(map(DURATION, kernels))
        units.append(_Unit(item, top.start_ns, top.end_ns, work_ns, pause_ns, kernels))
    return units


def _by_owner(
    kernels: Sequence[Event], tops: defaultdict[int, list[Event]]
) -> Iterator[tuple[Event, Sequence[Event]]]:
    """Yield each run of kernels that one outermost host event launched, with that event."""
    starts = {lane: [top.start_ns for top in events] for lane, events in tops.items()}
    last, first = kernels[0], 0
    for index, kernel in enumerate(kernels):
        owner = kernel.launch or kernel
        if kernel.launch and (before := bisect_right(starts.get(owner.lane, ()), owner.start_ns)):
            top = tops[owner.lane][before - 1]
            owner = top if owner.start_ns < top.start_ns + top.duration_ns else owner
        if index and owner is not last:
            yield last, tuple(kernels[first:index])
            first = index
        last = owner
    yield last, tuple(kernels[first:])
