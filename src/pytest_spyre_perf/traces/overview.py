"""This module adds up a whole file, for `spyre-perf trace`."""

import heapq
from collections.abc import Sequence
from itertools import accumulate
from math import inf
from pathlib import Path
from statistics import median

from ..model import Entry, Record
from ..rules.metrics import MIB
from ..rules.thresholds import DEFAULTS
from .calls.division import divide
from .calls.loss import find_loss
from .device_time import busy_ns, gaps, idle_ns
from .entries import tabulate_entries
from .events import NS_PER_MS, Call, Capture, Division, Event
from .read.formats import read_capture
from .recording import late_compiles

_GAPS = 5


class Total(Record, frozen=True):
    """A total adds up one op, kernel, transfer or span over the whole file."""

    name: str
    calls: int
    total_ms: float
    self_ms: float | None = None
    device_ms: float | None = None


class Gap(Record, frozen=True):
    """A gap is a stretch in which the device had nothing to do."""

    duration_ms: float
    after: str
    before: str


class Overview(Record, frozen=True):
    """An overview holds a file's totals. A figure that the file cannot tell is None."""

    device: str
    kernel_count: int
    kernels: tuple[Total, ...]
    ops: tuple[Total, ...]
    spans: tuple[Total, ...]
    transfers: tuple[Total, ...]
    gaps: tuple[Gap, ...]
    warnings: tuple[str, ...]
    hardware: str = ""
    kernel_ms: float | None = None
    transfer_ms: float | None = None
    busy_ms: float | None = None
    idle_ms: float | None = None
    memory_peak_mb: float | None = None
    calls: int | None = None
    device_ms_per_call: float | None = None


def read_overview(path: Path) -> Overview:
    """Read a recorded file and add it up, or raise InputError."""
    capture = read_capture(path, shapes=False)
    everything = Call(-inf, inf, capture.kernels, capture.transfers)
    entries = tabulate_entries(capture, [everything], DEFAULTS)
    work = [*capture.kernels, *capture.transfers, *capture.fills]
    idle = idle_ns(work)
    largest = heapq.nlargest(_GAPS, gaps(work), key=lambda gap: gap[0]) if idle else []
    warnings = [*capture.warnings, *late_compiles(capture, [everything])]
    division = Division((), None)
    if capture.kernels or any(event.role == "step" for event in capture.host):
        division = divide(capture)[0]
    calls, loss = division.calls, division.loss
    if len(calls) > 1:
        warnings += division.warnings
    if not (loss or division.inferred):
        loss = find_loss(capture)  # The totals also cover what lies outside the steps.
    if loss:
        warnings.insert(0, loss)
    elif not capture.kernels:
        warnings.insert(0, no_kernels(capture.device))
    per_call = [busy_ns(call.kernels, capture.device) / NS_PER_MS for call in calls]
    return Overview(
        capture.device,
        len(capture.kernels),
        kernels=_totals(entries, "kernel"),
        ops=_totals(entries, "op"),
        spans=_totals(entries, "span", "module"),
        transfers=_totals(entries, "transfer"),
        gaps=tuple(Gap(ns / NS_PER_MS, last.name, next_.name) for ns, last, next_ in largest),
        warnings=tuple(warnings),
        hardware=capture.hardware,
        kernel_ms=_sum_ms(capture.kernels) if capture.kernels else None,
        transfer_ms=_sum_ms(capture.transfers) if work else None,
        busy_ms=busy_ns(work, capture.device) / NS_PER_MS if work else None,
        idle_ms=None if idle is None else idle / NS_PER_MS,
        memory_peak_mb=_peak_mb(capture),
        calls=len(calls) or None,
        device_ms_per_call=median(per_call) if any(per_call) else None,
    )


def no_kernels(device: str) -> str:
    """Say why a file has no device time, which is not the same as a time of zero."""
    if device == "cpu":
        return "the file has no kernel records, so no device time; only the CPU was profiled"
    return (
        "the file has no kernel records, so no device time; nothing ran on the device, "
        "or this build cannot trace it"
    )


def _totals(entries: Sequence[Entry], *kinds: str) -> tuple[Total, ...]:
    return tuple(
        Total(
            e.name, round(e.calls), e.total_ms, e.self_ms if e.kind == "op" else None, e.device_ms
        )
        for e in entries
        if e.kind in kinds
    )


def _sum_ms(events: Sequence[Event]) -> float:
    return sum(event.duration_ns for event in events) / NS_PER_MS


def _peak_mb(capture: Capture) -> float | None:
    if not capture.memory:
        return None
    totals = [change.total_bytes for change in capture.memory if change.total_bytes is not None]
    levels = totals or accumulate(change.size_bytes for change in capture.memory)
    return max(0, max(levels)) / MIB
