"""This module reduces a recorded file to the profile of one typical call."""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from statistics import median

from ..model import Bar, Profile, Record
from ..rules.metrics import MIB
from ..rules.thresholds import DEFAULTS, Thresholds
from ..stats.recurring import per_call
from ..text.errors import InputError
from .calls.division import divide
from .calls.loss import ESTIMATED
from .device_time import busy_ns, idle_ns
from .entries import host_events, tabulate_entries, typical
from .events import (
    DURATION,
    NS_PER_MS,
    OPS,
    START,
    Between,
    Call,
    Capture,
    Division,
    Event,
    Origin,
    in_order,
    outermost,
    starting_in,
)
from .names import LATE_COMPILE
from .read.formats import read_capture

MAX_BARS = 300

_WAIT = re.compile(
    r"\w*(?:Device|Stream|Event|Ctx|EventHost|CommandQueue|CommandListHost)Synchronize\w*"
    r"|(?:cuda|hip)Memcpy(?:WithStream|DtoH)?|(?:ur|pi)(?:Events?Wait|QueueFinish)"
    r"|host::synchronize"
)


class Launched(Record, frozen=True):
    """This adds up the launches, over all calls, of a Spyre kernel that has an origin."""

    name: str
    origin: Origin
    count: int
    ms: float


class Recording(Record, frozen=True):
    """A recording is what a trace or a Tracy report says about one call of its workload."""

    profile: Profile
    device: str
    """`device` is one of spyre, cuda, rocm, xpu, mtia, tenstorrent and cpu."""
    hardware: str
    """`hardware` is the device's name or architecture, where the file gives it."""
    host_samples_ms: tuple[float, ...]
    """These are the lengths of the calls on the host, where the file shows them."""
    timeline: tuple[Bar, ...]
    """`timeline` holds the longest events of a typical call, timed from its start."""
    launched: tuple[Launched, ...] = ()


def load_profile(
    path: Path, between: Between = None, thresholds: Thresholds = DEFAULTS
) -> Recording:
    """Read a Kineto trace, a Tracy ops report or a Tracy device log, or raise InputError.

    `between` is a pair of signpost names, or the name of one span or zone.
    """
    capture, divisions = read_calls(path, between)
    return record(capture, divisions[0], thresholds)


def read_calls(path: Path, between: Between) -> tuple[Capture, list[Division]]:
    """Read a file, and return it with the ways to divide it into calls, the likeliest first."""
    if between is not None and not isinstance(between, str):
        names = tuple(between) if isinstance(between, tuple | list) else ()
        if len(names) != 2 or not all(isinstance(name, str) for name in names):
            raise InputError(f"between={between!r} names no window; give one name, or a pair")
    capture = read_capture(Path(path), between)
    return capture, divide(capture, between)


def record(capture: Capture, division: Division, thresholds: Thresholds) -> Recording:
    """Reduce the calls of a capture to a typical one."""
    calls, count = division.calls, len(division.calls)
    host_ms = tuple((c.end_ns - c.start_ns) / NS_PER_MS for c in calls if c.lane is not None)
    traced = any(call.kernels for call in calls)
    device_ms = tuple(busy_ns(c.kernels, capture.device) / NS_PER_MS for c in calls if traced)
    entries = tabulate_entries(capture, calls, thresholds)
    of_one_call = partial(typical, calls=count, thresholds=thresholds)
    op_ms = [entry.self_ms for entry in entries if entry.kind == "op"]
    counted = traced or (capture.device != "cpu" and division.loss is None)
    copies = (traced or bool(capture.transfers)) and capture.device != "tenstorrent"
    copies = copies and all(event.queued_ns is not None for event in capture.transfers)
    copy_ms = [sum(event.duration_ns for event in c.transfers) / NS_PER_MS for c in calls]
    idle = [ns / NS_PER_MS for c in calls if (ns := idle_ns(c.kernels)) is not None]
    peak_mb, growth_mb = _memory_mb(capture, calls)
    launched = _launched(capture, calls)
    keys = " ".join(sorted({each.origin.provenance_key for each in launched})).strip()
    memsets = [starting_in(capture.memsets, call.start_ns, call.end_ns) for call in calls]
    profile = Profile(
        calls=count,
        entries=entries,
        host_ms=per_call(host_ms, thresholds) if host_ms else None,
        self_cpu_ms=sum(op_ms) if op_ms or host_ms else None,
        device_samples_ms=device_ms,
        kernels=of_one_call([len(call.kernels) for call in calls]) if counted else None,
        transfers=of_one_call([len(call.transfers) for call in calls]) if copies else None,
        transfer_ms=of_one_call(copy_ms) if copies else None,
        idle_ms=median(idle) if idle else None,
        waits=_waits(capture, calls, thresholds),
        memory_mb=peak_mb,
        memory_growth_mb=growth_mb,
        sequence_varies=division.loss is None and _sequence_varies(calls),
        loss=division.loss,
        warnings=(*capture.warnings, *division.warnings, *late_compiles(capture, calls)),
        estimated_timestamps=division.loss == ESTIMATED,
        memset_ms=of_one_call([sum(map(DURATION, own)) / NS_PER_MS for own in memsets]) or None,
        plan=keys and f"{zlib.crc32(keys.encode(errors='replace')):08x}",
    )
    lengths = host_ms or device_ms or (0.0,)
    middle = sorted(range(len(lengths)), key=lengths.__getitem__)[(len(lengths) - 1) // 2]
    timeline = _timeline(capture, calls[middle])
    return Recording(profile, capture.device, capture.hardware, host_ms, timeline, launched)


def _launched(capture: Capture, calls: Sequence[Call]) -> tuple[Launched, ...]:
    groups = defaultdict(list)
    for kernel in (kernel for call in calls if capture.origins for kernel in call.kernels):
        groups[kernel.detail].append(kernel)
    return tuple(
        Launched(own[0].name, origin, len(own), sum(map(DURATION, own)) / NS_PER_MS)
        for written, own in groups.items()
        if (origin := capture.origins.get(written))
    )


def late_compiles(capture: Capture, calls: Sequence[Call]) -> tuple[str, ...]:
    """Return a warning if one of the calls compiled or loaded a kernel."""
    names = {name for name in {event.name for event in capture.host} if LATE_COMPILE.match(name)}
    compiles = [event for event in capture.host if event.name in names]
    late = [e for call in calls for e in starting_in(compiles, call.start_ns, call.end_ns)]
    if not late:
        return ()
    remedy = "warm up for longer, as with measure(warmup=20)"
    return (f"a traced call compiled or loaded a kernel ({late[0].name}); {remedy}",)


def _sequence_varies(calls: Sequence[Call]) -> bool:
    sequences = set()
    for call in calls:
        # Streams and threads interleave by chance, so each stream's order is taken alone.
        by_lane: dict[int, list[str]] = {}
        for kernel in call.kernels:
            by_lane.setdefault(kernel.lane, []).append(kernel.name)
        sequences.add(tuple(sorted(map(tuple, by_lane.values()))))
    return len(sequences) > 1


def _waits(capture: Capture, calls: Sequence[Call], thresholds: Thresholds) -> float | None:
    is_wait = cache(_WAIT.fullmatch)
    waits = [event for event in (*capture.host, *capture.runtime) if is_wait(event.name)]
    if capture.device == "cpu" or not (waits or capture.runtime):
        return None
    waits = outermost(in_order(waits))
    return typical(
        [len(host_events(capture, call, waits)) for call in calls], len(calls), thresholds
    )


def _memory_mb(capture: Capture, calls: Sequence[Call]) -> tuple[float | None, float | None]:
    """Return the peak above a call's starting level, and what a call leaves allocated."""
    if capture.memory is None:
        return None, None
    peaks, growths = [], []
    for call in calls:
        changes = starting_in(capture.memory, call.start_ns, call.end_ns)
        levels = [0, *accumulate(change.size_bytes for change in changes)]
        peaks.append(max(levels) / MIB)
        growths.append(levels[-1] / MIB)
    # A peak that recurs is the workload's peak, however few calls reach it.
    return sorted(peaks)[-2:][0], median(growths)


def _timeline(capture: Capture, call: Call) -> tuple[Bar, ...]:
    host = [
        event
        for event in starting_in(capture.host, call.start_ns, call.end_ns)
        if event.role in OPS or event.role in ("span", "module", "harness")
    ]
    device = [event for event in (*call.kernels, *call.transfers) if event.timed]
    # Each lane gets its share, or long host spans would crowd out every kernel.
    device = _longest(device, max(MAX_BARS // 2, MAX_BARS - len(host)))
    host = _longest(host, MAX_BARS - len(device))
    origin_ns = call.start_ns
    if call.lane is None:
        origin_ns = min((event.start_ns for event in (*host, *device)), default=0)
    bars = []
    for events in (host, device):
        ends_ns: list[float] = []
        for event in events:
            free = (i for i, end in enumerate(ends_ns) if end <= event.start_ns)
            depth = next(free, len(ends_ns))
            ends_ns[depth : depth + 1] = [event.end_ns]
            bars.append(
                Bar(
                    "wait for the device" if event.role == "harness" else event.name,
                    "host" if events is host else "device",
                    (event.start_ns - origin_ns) / NS_PER_MS,
                    event.duration_ns / NS_PER_MS,
                    depth,
                )
            )
    return tuple(bars)


def _longest(events: list[Event], count: int) -> list[Event]:
    return sorted(heapq.nlargest(count, events, key=DURATION), key=START)
