"""This module ties device work to the host event that queued it, and removes `setup`'s work."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from ..events import START, Allocation, Capture, Event, enclosing, in_order, outermost
from ..names import CUT_OFF_KERNEL, LAUNCH_PREFIX, is_cut_off

_MARKER = "aiuCpuLaunch"


def linked(capture: Capture) -> Capture:
    """Return the capture with launches filled in, work in launch order and `setup` left out."""
    by_correlation = {call.correlation: call for call in capture.runtime if call.correlation}
    if capture.device == "spyre":
        capture, by_correlation = _as_asked(capture)
    for events in (capture.kernels, capture.transfers, capture.fills):
        for event in events:
            event.launch = by_correlation.get(event.correlation)
    if capture.device == "spyre":
        spans = [event for event in capture.host if event.role == "launch"]
        if all(kernel.launch is None for kernel in capture.kernels):
            runtime = [call for call in capture.runtime if call.name == "aiuLaunchControlBlocks"]
            _link_by_name(_by_start(capture.kernels), spans or runtime)
        _restore_cut_off_names(capture.kernels, spans)
    warnings = capture.warnings
    if untimed := sum(not kernel.timed for kernel in capture.kernels):
        warnings += (
            f"{untimed} of {len(capture.kernels)} kernels have a timestamp of zero, a fault of "
            "the device's profiler; their durations are added up, and gaps cannot be told",
        )
    if (devices := len({kernel.device for kernel in capture.kernels})) > 1:
        warnings += (f"kernels ran on {devices} devices, whose times are added up",)
    return _without_setup(
        replace(
            capture,
            kernels=_by_launch(capture.kernels),
            transfers=_by_launch(capture.transfers),
            warnings=warnings,
        )
    )


def _as_asked(capture: Capture) -> tuple[Capture, dict[int, Event]]:
    """Move Spyre's launches, which another thread submits later, to the op that asked for them."""

    def nearness(call: Event) -> tuple[bool, bool]:
        return call.name == _MARKER, call.name.endswith("ControlBlocks")

    calls = sorted((call for call in capture.runtime if call.correlation), key=nearness)
    by_correlation = {call.correlation: call for call in calls}
    for call in calls:
        if (marker := by_correlation[call.correlation]).name == _MARKER:
            call.start_ns, call.duration_ns, call.lane = marker.start_ns, 0, marker.lane
    return replace(capture, runtime=in_order(list(capture.runtime))), by_correlation


def _by_start(events: Sequence[Event]) -> Sequence[Event]:
    """Sort events by their start, or keep the file's order if any lacks a timestamp."""
    return sorted(events, key=START) if all(event.timed for event in events) else events


def _by_launch(events: Sequence[Event]) -> Sequence[Event]:
    if any(event.queued_ns is None for event in events):
        return events
    return sorted(_by_start(events), key=lambda event: event.queued_ns or 0)


def _link_by_name(kernels: Sequence[Event], launches: Sequence[Event]) -> None:
    # Kernels and launches whose names find no partner are pooled under "".
    shared = {kernel.name for kernel in kernels}
    shared &= {launch.name.removeprefix(LAUNCH_PREFIX) for launch in launches}
    queues = defaultdict(list)
    for launch in launches:
        name = launch.name.removeprefix(LAUNCH_PREFIX)
        queues[name if name in shared else ""].append(launch)
    # One job plan can run several kernels, numbered after a "#".
    by_name = defaultdict(list)
    for kernel in kernels:
        by_name[kernel.name if kernel.name in shared else ""].append(kernel)
    for name, namesakes in by_name.items():
        by_step = defaultdict(list)
        for kernel in namesakes:
            by_step[kernel.detail.partition("#")[2]].append(kernel)
        queue = queues[name]
        one_each = all(len(series) == len(queue) for series in by_step.values())
        for series in by_step.values() if one_each else [namesakes]:
            _link_in_order(series, queue, trust_count=one_each or len(by_step) == 1)


def _link_in_order(kernels: list[Event], launches: list[Event], trust_count: bool) -> None:
    if not launches:
        return
    for index, kernel in enumerate(kernels):
        if kernel.timed and not (trust_count and len(kernels) == len(launches)):
            before = bisect_right(launches, kernel.start_ns, key=START)
            kernel.launch = launches[before - 1] if before else None
        else:
            kernel.launch = launches[index * len(launches) // max(len(kernels), len(launches))]


def _restore_cut_off_names(kernels: Sequence[Event], spans: Sequence[Event]) -> None:
    """A path cut inside the op summary is completed from the span that launched the kernel."""
    for kernel in kernels:
        if kernel.launch is None or not is_cut_off(kernel.detail):
            continue
        if span := enclosing(spans, kernel.launch.start_ns):
            name = span.name.removeprefix(LAUNCH_PREFIX)
            if kernel.name == CUT_OFF_KERNEL or name.startswith(kernel.name):
                kernel.name = name


def _without_setup(capture: Capture) -> Capture:
    setups = outermost([event for event in capture.host if event.role == "setup"])
    if not setups:
        return capture

    def kept(events: Sequence[Event]) -> list[Event]:
        times = (inf if event.queued_ns is None else event.queued_ns for event in events)
        return [e for e, at in zip(events, times, strict=True) if not enclosing(setups, at)]

    return replace(
        capture,
        host=[e for e in capture.host if e.role == "setup" or not enclosing(setups, e.start_ns)],
        runtime=kept(capture.runtime),
        kernels=kept(capture.kernels),
        transfers=kept(capture.transfers),
        fills=kept(capture.fills),
        memory=capture.memory and _memory_outside(capture.memory, setups),
    )


def _memory_outside(memory: Sequence[Allocation], setups: Sequence[Event]) -> list[Allocation]:
    """Drop what `setup` allocated, and also its freeing, which would hide a call's own peak."""
    from_setup: set[int] = set()
    kept = []
    for change in memory:
        freed_from_setup = change.size_bytes < 0 and change.address in from_setup
        from_setup.discard(change.address)
        if enclosing(setups, change.start_ns):
            if change.size_bytes > 0 and change.address:
                from_setup.add(change.address)
        elif not freed_from_setup:
            kept.append(change)
    return kept
