"""What every reader produces: events on one clock, whatever the file's format."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, TypeVar

from msgspec import Struct

NS_PER_MS = 1e6

Role = Literal[
    "op",
    "launch",  # torch-spyre's span around a launch, which is listed as an op
    "span",
    "module",
    "step",
    "setup",
    "harness",  # the plugin's own wait for the device at the end of a step
    "signpost",
    "runtime",
    "frame",
    "kernel",
    "transfer",
    "fill",
]
OPS: frozenset[Role] = frozenset({"op", "launch"})


class Event(Struct, gc=False):
    """One span of time. Not frozen: linking edits millions in place, as copies would not fit."""

    role: Role
    name: str
    start_ns: float
    duration_ns: float
    lane: int = 0
    """The host thread or the device stream."""
    detail: str = ""
    """An op's shapes and dtypes; a kernel's name as it was written."""
    correlation: int = 0
    device: int = 0
    timed: bool = True
    """False where the file has a duration but no start."""
    launch: "Event | None" = None
    """The host event that queued this work on the device."""

    @property
    def end_ns(self) -> float:
        return self.start_ns + self.duration_ns

    @property
    def queued_ns(self) -> float | None:
        """When the host asked for this work, as nearly as the file can tell."""
        if self.launch is not None:
            return self.launch.start_ns
        return self.start_ns if self.timed else None


class Allocation(Struct, frozen=True, gc=False):
    """Tensor memory taken or, with a negative size, given back."""

    start_ns: float
    size_bytes: int
    address: int
    total_bytes: int | None


class Origin(Struct, frozen=True):
    """What Spyre's compiler says about a kernel, for finding its source and its ideal time."""

    provenance_key: str = ""
    handles: tuple[str, ...] = ()
    bundle: str = ""
    """Part of the name of its folder in the compile cache."""


@dataclass(frozen=True)
class Capture:
    """A whole file. Host lists are in start order, outer events first."""

    source: str
    device: str
    hardware: str = ""
    host: Sequence[Event] = ()
    """Ops and annotations."""
    runtime: Sequence[Event] = ()
    frames: Sequence[Event] = ()
    """The user's Python frames, each named `file:line`."""
    kernels: Sequence[Event] = ()
    """In the order they were queued."""
    transfers: Sequence[Event] = ()
    fills: Sequence[Event] = ()
    unmeasured: Sequence[Event] = ()
    """Kernels that the file lists without a usable duration."""
    estimated: Sequence[Event] = ()
    """Kernels and transfers whose times the device could only estimate."""
    memsets: Sequence[Event] = ()
    """Spyre's, which are allocations timed on the host."""
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """By a kernel's name as it was written."""
    memory: Sequence[Allocation] | None = None
    """Of the device under test. None where it was not recorded."""
    length_ns: float | None = None
    """How long the profiler ran."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Call:
    """One call of the workload: a window on the host, and the device work queued in it."""

    start_ns: float
    end_ns: float
    kernels: Sequence[Event] = ()
    transfers: Sequence[Event] = ()
    lane: int | None = None
    """The calling thread, where the window is the call's real length on the host."""


@dataclass(frozen=True)
class Division:
    """One way to read a capture as calls."""

    calls: Sequence[Call]
    loss: str | None
    warnings: tuple[str, ...] = ()
    inferred: bool = False


Between = str | tuple[str, str] | None
"""What counts as a call: one span or zone, or a pair of signposts."""

Window = tuple[float, float, int | None]
"""Start, end and calling thread, as in `Call`."""

T = TypeVar("T", Event, Allocation)
START = attrgetter("start_ns")
DURATION = attrgetter("duration_ns")


def in_order(events: list[Event]) -> list[Event]:
    """Sort in place by start, outer events first. Two passes need no key tuples."""
    events.sort(key=DURATION, reverse=True)
    events.sort(key=START)
    return events


def starting_in(events: Sequence[T], start_ns: float, end_ns: float) -> Sequence[T]:
    """The slice of ordered events that start in a window."""
    return events[bisect_left(events, start_ns, key=START) : bisect_left(events, end_ns, key=START)]


def outermost(events: Sequence[Event]) -> list[Event]:
    """The ordered events that no other of them contains on the same lane."""
    busy_until: dict[int, float] = {}
    kept = []
    for event in events:
        if event.start_ns >= busy_until.get(event.lane, event.start_ns):
            busy_until[event.lane] = event.start_ns + event.duration_ns
            kept.append(event)
    return kept


def enclosing(windows: Sequence[Event], time_ns: float) -> Event | None:
    """Which of some ordered, disjoint windows holds a moment."""
    index = bisect_left(windows, time_ns, key=START)
    if index < len(windows) and windows[index].start_ns == time_ns:
        return windows[index]
    return windows[index - 1] if index and time_ns < windows[index - 1].end_ns else None


def share_out(events: Sequence[Event], windows: Sequence[Window]) -> list[list[Event]]:
    """The device work that was queued in each window."""
    starts = [window[0] for window in windows]
    shares: list[list[Event]] = [[] for _ in windows]
    for event in events:
        if (time_ns := event.queued_ns) is not None:
            index = bisect_right(starts, time_ns) - 1
            if index >= 0 and time_ns < windows[index][1]:
                shares[index].append(event)
    return shares
