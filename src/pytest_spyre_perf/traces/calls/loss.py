"""This module finds faults in a trace's device records, which would look like a change."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain
from math import inf
from statistics import median

from ...text.quantities import format_ms, plural
from ..device_time import busy_ns
from ..events import NS_PER_MS, START, Call, Capture, Event, outermost, starting_in

_LAUNCH = re.compile(
    r"(?:cuda|cu|hip)\w*(?:Launch(?:Cooperative)?Kernel|GraphLaunch)"
    r"|(?:ur|pi)Enqueue\w*KernelLaunch|zeCommandListAppendLaunch\w*Kernel|aiuLaunchControlBlocks"
)
_FULL_WAIT = re.compile(r"\w*(?:Device|Ctx)Synchronize")
# The device's clock and the host's are calibrated against each other, never equal.
_CLOCK_SLACK, _CLOCK_SLACK_NS = 1.1, 200_000
_REMEDY = "the profiler's buffer may have overflowed, so trace fewer or shorter calls"
LOST_START = (
    "only the first launches have no kernel record, a known fault of CUPTI in CUDA 12.6 to 13.0; "
    "upgrade to 13.1, or launch something else first"
)
ESTIMATED = (
    "the card's profiler only estimated the kernels' timestamps, so their length is not known; "
    'update torch-spyre, or gate the host alone with tolerance={"device": None}'
)


def find_loss(capture: Capture, calls: Sequence[Call] | None = None) -> str | None:
    """Say why the device time of these calls, or else of the whole file, cannot be trusted."""
    if calls is None:
        calls = [Call(-inf, inf, capture.kernels)]
    return (
        _unmeasured(capture, calls)
        or _missing(capture, calls)
        or _zero_durations(capture, calls)
        or _absurd_durations(capture, calls)
        or _estimated(capture, calls)
    )


def lost_until_ns(capture: Capture) -> float | None:
    """If only CUDA's first launches lack a kernel record, return when the last of them began."""
    if capture.device != "cuda":
        return None
    launches = _runtime_launches(capture)
    lost = _unanswered(capture, launches)
    return lost[-1].start_ns if lost and lost[-1] is launches[len(lost) - 1] else None


def _estimated(capture: Capture, calls: Sequence[Call]) -> str | None:
    marked = set(map(id, capture.estimated))
    work = (event for call in calls for event in chain(call.kernels, call.transfers))
    return ESTIMATED if marked and any(id(event) in marked for event in work) else None


def _unmeasured(capture: Capture, calls: Sequence[Call]) -> str | None:
    lost = [e for c in calls for e in starting_in(capture.unmeasured, c.start_ns, c.end_ns)]
    if not lost:
        return None
    return (
        f"{plural(len(lost), 'device record')} had a missing or corrupt duration, first "
        f"{lost[0].name}; record again, or pass --between to leave that part out"
    )


def _missing(capture: Capture, calls: Sequence[Call]) -> str | None:
    launches = _runtime_launches(capture)
    spans = [event for event in capture.host if event.role == "launch"]
    unanswered = _unanswered(capture, launches) if capture.device != "spyre" else None
    launched = lost = 0
    counts_by_launches = defaultdict(list)
    for call in calls:
        own = starting_in(launches, call.start_ns, call.end_ns)
        own_spans = starting_in(spans, call.start_ns, call.end_ns)
        count = max(len(own), len(own_spans))
        launched += count
        if unanswered is None:
            lost += max(0, count - len(call.kernels))
        else:
            # A graph replay is one launch for many kernels, so counts alone would hide a loss.
            lost += len(starting_in(unanswered, call.start_ns, call.end_ns))
        if own_spans:
            counts_by_launches[tuple(span.name for span in own_spans)].append(len(call.kernels))
    if lost and not capture.kernels:
        return (
            f"the host launched {launched} kernels but the trace has no kernel records; "
            "this build may lack device tracing, or the device's activity was not profiled"
        )
    if lost:
        cause = _REMEDY if lost_until_ns(capture) is None else LOST_START
        return f"{lost} of {launched} launches have no kernel record; {cause}"
    if any(min(counts) < max(counts) for counts in counts_by_launches.values()):
        return f"calls with the same launches have different numbers of kernel records; {_REMEDY}"
    empty = sum(not call.kernels for call in calls)
    if not launched and 0 < empty < len(calls):
        return f"{empty} of {len(calls)} calls have no kernel records; {_REMEDY}"
    return None


def _runtime_launches(capture: Capture) -> list[Event]:
    """Return the launches that should have run a kernel, unlike those that only build a graph."""
    is_launch = cache(_LAUNCH.match)
    launches, capturing = [], False
    for call in capture.runtime:
        if "StreamBeginCapture" in call.name or "StreamEndCapture" in call.name:
            capturing = "Begin" in call.name
        elif is_launch(call.name) and not capturing:
            launches.append(call)
    return outermost(launches)


def _unanswered(capture: Capture, launches: Sequence[Event]) -> list[Event] | None:
    """Return the launches that led to no device work, or None if the file links none."""
    if not any(kernel.launch for kernel in capture.kernels):
        return None
    work = chain(capture.kernels, capture.transfers, capture.fills)
    correlations = {event.correlation for event in work}
    # The record may be tied to a driver call inside the runtime's launch.
    return [
        launch
        for launch in launches
        if launch.correlation not in correlations
        and not any(
            inner.lane == launch.lane and inner.correlation in correlations
            for inner in starting_in(capture.runtime, launch.start_ns, launch.end_ns)
        )
    ]


def _zero_durations(capture: Capture, calls: Sequence[Call]) -> str | None:
    zeros = [kernel for call in calls for kernel in call.kernels if not kernel.duration_ns]
    if not zeros:
        return None
    # Old traces count whole microseconds, and round their shortest kernels down to none.
    durations = {kernel.duration_ns for kernel in capture.kernels}
    if capture.device != "spyre" and 1000 in durations and not any(d % 1000 for d in durations):
        return None
    return (
        f"{plural(len(zeros), 'kernel record')} had a duration of zero, first "
        f"{zeros[0].name[:60]}; that is a fault of the device's profiler, so record again"
    )


def _absurd_durations(capture: Capture, calls: Sequence[Call]) -> str | None:
    is_full_wait = cache(_FULL_WAIT.fullmatch)
    waits = [e for e in capture.host if e.role == "harness" or e.name == "host::synchronize"]
    waits += [call for call in capture.runtime if is_full_wait(call.name)]
    waits.sort(key=START)
    by_name = defaultdict(list)
    for call in calls:
        for kernel in call.kernels:
            by_name[kernel.name].append(kernel.duration_ns)
        if call.lane is None or not call.kernels:
            continue
        last_launch_ns = max(call.start_ns, call.kernels[-1].queued_ns or 0)
        own_waits = starting_in(waits, call.start_ns, call.end_ns)
        if any(wait.role == "harness" or wait.start_ns >= last_launch_ns for wait in own_waits):
            devices = len({kernel.device for kernel in call.kernels})
            took_ns = busy_ns(call.kernels, capture.device) / devices
            if _longer(took_ns, call.end_ns - call.start_ns):
                return _absurd("one call's kernels", took_ns, "the step that waited for them")
    for name, durations in by_name.items():
        longest_ns = max(durations)
        if capture.length_ns and _longer(longest_ns, capture.length_ns):
            return _absurd(f"kernel {name[:60]}", longest_ns, "the whole capture")
        # Spyre's profiler is known to add whole seconds to a record.
        if capture.device == "spyre" and longest_ns > max(1e9, 1000 * median(durations)):
            return _absurd(f"kernel {name[:60]}", longest_ns, "1,000 of its other runs")
    return None


def _longer(device_ns: float, host_ns: float) -> bool:
    return device_ns > host_ns * _CLOCK_SLACK + _CLOCK_SLACK_NS


def _absurd(what: str, took_ns: float, than: str) -> str:
    return (
        f"{what} took {format_ms(took_ns / NS_PER_MS)} by the device's records, longer than "
        f"{than}; that is a fault of the device's profiler, so record again"
    )
