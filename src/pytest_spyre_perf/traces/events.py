"""Every reader produces these events, which are on one clock whatever the file's format."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, TypeVar

from msgspec import Struct

NS_PER_MS = 1e6

Role = Literal[
    "op",
    "launch",  # torch-spyre puts this span around a launch. It is listed as an op.
    "span",
    "module",
    "step",
    "setup",
    "harness",  # This is the plugin's own wait for the device at the end of a step.
    "signpost",
    "runtime",
    "frame",
    "kernel",
    "transfer",
    "fill",
]
OPS: frozenset[Role] = frozenset({"op", "launch"})


class Event(Struct, gc=False):
    """An event is one span of time. It is not frozen, since linking edits millions in place."""

    role: Role
    name: str
    start_ns: float
    duration_ns: float
    lane: int = 0
    """`lane` numbers the host thread or the device stream."""
    detail: str = ""
    """`detail` holds an op's shapes and dtypes, or a kernel's name as the file wrote it."""
    correlation: int = 0
    device: int = 0
    timed: bool = True
    """`timed` is false where the file has a duration but no start."""
    launch: "Event | None" = None
    """`launch` is the host event that queued this work on the device."""

    @property
    def end_ns(self) -> float:
        return self.start_ns + self.duration_ns

    @property
    def queued_ns(self) -> float | None:
        """Return when the host asked for this work, as nearly as the file can tell."""
        if self.launch is not None:
            return self.launch.start_ns
        return self.start_ns if self.timed else None


class Allocation(Struct, frozen=True, gc=False):
    """An allocation takes tensor memory or, with a negative size, gives it back."""

    start_ns: float
    size_bytes: int
    address: int
    total_bytes: int | None


class Origin(Struct, frozen=True):
    """An origin leads from a Spyre kernel to the files that its compiler wrote about it."""

    provenance_key: str = ""
    handles: tuple[str, ...] = ()
    bundle: str = ""
    """`bundle` is part of the name of the kernel's folder in the compile cache."""


@dataclass(frozen=True)
class Capture:
    """A capture is a whole file. Its host events are in order of start, outer events first."""

    source: str
    device: str
    hardware: str = ""
    host: Sequence[Event] = ()
    """`host` holds the ops and annotations."""
    runtime: Sequence[Event] = ()
    frames: Sequence[Event] = ()
    """`frames` holds the user's Python frames, each named `file:line`."""
    kernels: Sequence[Event] = ()
    """The kernels are in the order in which they were queued."""
    transfers: Sequence[Event] = ()
    fills: Sequence[Event] = ()
    unmeasured: Sequence[Event] = ()
    """`unmeasured` holds the kernels that the file lists without a usable duration."""
    estimated: Sequence[Event] = ()
    """`estimated` holds the kernels and transfers whose times the device could only estimate."""
    memsets: Sequence[Event] = ()
    """`memsets` holds Spyre's memsets, which are really allocations, timed on the host."""
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """`origins` is keyed by a kernel's name as the file wrote it."""
    memory: Sequence[Allocation] | None = None
    """`memory` is that of the device under test, or None where it was not recorded."""
    length_ns: float | None = None
    """`length_ns` is how long the profiler ran."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Call:
    """A call of the workload is a window on the host, with the device work queued in it."""

    start_ns: float
    end_ns: float
    kernels: Sequence[Event] = ()
    transfers: Sequence[Event] = ()
    lane: int | None = None
    """`lane` is the calling thread, or None if the window is not the call's real host time."""


@dataclass(frozen=True)
class Division:
    """A division is one way to split a capture into calls."""

    calls: Sequence[Call]
    loss: str | None
    warnings: tuple[str, ...] = ()
    inferred: bool = False


Between = str | tuple[str, str] | None
"""The user may say what a call is, by naming one span or zone, or a pair of signposts."""

T = TypeVar("T", Event, Allocation)
START = attrgetter("start_ns")
DURATION = attrgetter("duration_ns")


def in_order(events: list[Event]) -> list[Event]:
    """Sort in place by start, outer events first. Two passes need no key tuples."""
    events.sort(key=DURATION, reverse=True)
    events.sort(key=START)
    return events


def starting_in(events: Sequence[T], start_ns: float, end_ns: float) -> Sequence[T]:
    """Return the slice of ordered events that start in a window."""
    return events[bisect_left(events, start_ns, key=START) : bisect_left(events, end_ns, key=START)]


def outermost(events: Sequence[Event]) -> list[Event]:
    """Return the ordered events that no other of them contains on the same lane."""
    busy_until: dict[int, float] = {}
    kept = []
    for event in events:
        if event.start_ns >= busy_until.get(event.lane, event.start_ns):
            busy_until[event.lane] = event.start_ns + event.duration_ns
            kept.append(event)
    return kept


def enclosing(windows: Sequence[Event], time_ns: float) -> Event | None:
    """Return the one of some ordered, disjoint windows that holds a moment, if any does."""
    index = bisect_left(windows, time_ns, key=START)
    if index < len(windows) and windows[index].start_ns == time_ns:
        return windows[index]
    return windows[index - 1] if index and time_ns < windows[index - 1].end_ns else None


def share_out(events: Sequence[Event], calls: Sequence[Call]) -> list[list[Event]]:
    """Return the device work that was queued in each call."""
    starts = [call.start_ns for call in calls]
    shares: list[list[Event]] = [[] for _ in calls]
    for event in events:
        if (time_ns := event.queued_ns) is not None:
            index = bisect_right(starts, time_ns) - 1
            if index >= 0 and time_ns < calls[index].end_ns:
                shares[index].append(event)
    return shares
