"""This module reads tt-metal's ops report, `ops_perf_results*.csv`."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from ...inputs.sheets import Row, Sheet, column_key
from ...text.errors import InputError
from ...text.quantities import plural
from ..events import Capture, Event

OPS_COLUMNS = ("OP CODE", "OP TYPE")

_DURATION = "DEVICE KERNEL DURATION [ns]"
_COLLECTIVE = re.compile(r"all_?gather|reduce_?scatter|all_?reduce", re.IGNORECASE)
_MOST_INPUTS = 4
_NO_SIZE = ("", "-", "n/a", "nan")


@dataclass(frozen=True, slots=True)
class _DeviceRow:
    line: int
    name: str
    inputs: str
    duration_ns: float | None
    latency_ns: float


class _Timeline:
    """A timeline lays rows end to end, since replayed ops keep old host times."""

    def __init__(self) -> None:
        self.now_ns = 0.0
        self.host: list[Event] = []
        self.kernels: list[Event] = []
        self.unmeasured: list[Event] = []

    def add_ops(self, by_device: dict[float | None, deque[_DeviceRow]]) -> None:
        for op in _merged(by_device):
            if op.duration_ns is None:
                self.unmeasured.append(Event("kernel", op.name, self.now_ns, 0))
                self.now_ns += 1
            else:
                start_ns = self.now_ns + max(0, op.latency_ns)
                self.kernels.append(
                    Event("kernel", op.name, start_ns, op.duration_ns, 0, op.inputs)
                )
                self.now_ns = start_ns + max(1, op.duration_ns)


def read_ops_report(sheet: Sheet) -> Capture:
    """Make a kernel of each device op, merging the rows of several devices into one."""
    duration = sheet.column(_DURATION)
    if duration is None:
        raise InputError(
            f"{sheet.source} is an ops report without the column {_DURATION}; "
            "record it with the device profiler on (TT_METAL_DEVICE_PROFILER=1)"
        )
    name, kind, device, architecture, latency, host_duration = map(
        sheet.column,
        (*OPS_COLUMNS, "DEVICE ID", "DEVICE ARCH", "OP TO OP LATENCY [ns]", "HOST DURATION [ns]"),
    )
    inputs = _input_columns(sheet)
    timeline = _Timeline()
    pending: defaultdict[float | None, deque[_DeviceRow]] = defaultdict(deque)
    hardware, devices, dropped = "", set(), 0
    last = None
    for row in sheet.rows():
        last = row
        op_type = column_key(row.text(kind))
        if op_type and not row.text(name):
            raise row.error("has no OP CODE", "use the report as it was written")
        if op_type == "signpost":
            timeline.add_ops(pending)
            timeline.host.append(Event("signpost", row.text(name), timeline.now_ns, 0))
        elif "device" in op_type or (op_type and row.number(duration) is not None):
            if len(row.cells) <= duration:
                raise row.error("is cut off before its duration", "copy the whole report")
            latency_ns = row.number(latency) or 0
            duration_ns = _credible(row.number(duration), latency_ns)
            dropped += duration_ns is None
            hardware = hardware or row.text(architecture).lower()
            devices.add(chip := row.number(device))
            op = _DeviceRow(row.line, row.text(name), _inputs(row, inputs), duration_ns, latency_ns)
            pending[chip].append(op)
        elif op_type:
            if len(devices) == 1:
                timeline.add_ops(pending)
            # Host rows do not nest, so each gets a lane of its own.
            host_ns = max(0, row.number(host_duration) or 0)
            timeline.host.append(Event("op", row.text(name), timeline.now_ns, host_ns, row.line))
        elif row.text(device) and row.text(duration):
            raise row.error("has a duration but no OP TYPE", "use the report as it was written")
    if last is None:
        raise InputError(f"{sheet.source} has a header but no ops; did the workload run?")
    if sheet.ends_mid_line and last.text(kind) and len(last.cells) < len(sheet.columns):
        raise last.error("is cut off", "copy the whole report")
    timeline.add_ops(pending)
    warnings = []
    if len(devices) > 1:
        warnings.append(
            f"the rows of {len(devices)} devices were merged: the slowest device for each op, "
            "and the mean for collectives"
        )
    if dropped and not timeline.unmeasured:
        warnings.append(f"a missing or corrupt duration was left out in {plural(dropped, 'row')}")
    return Capture(
        sheet.source,
        "tenstorrent",
        hardware,
        host=timeline.host,
        kernels=timeline.kernels,
        unmeasured=timeline.unmeasured,
        warnings=tuple(warnings),
    )


def _credible(duration_ns: float | None, latency_ns: float) -> float | None:
    """Drop a duration that began at a stale start, which shows as a large negative latency."""
    if duration_ns is None or duration_ns < 0:
        return None
    return None if latency_ns < -1e6 and -latency_ns > duration_ns / 2 else duration_ns


def _merged(by_device: dict[float | None, deque[_DeviceRow]]) -> Iterator[_DeviceRow]:
    """Empty the queues. Devices run each op side by side, so rows pair up by position."""
    while queues := [queue for queue in by_device.values() if queue]:
        first = min((queue[0] for queue in queues), key=lambda op: op.line)
        rows = [queue.popleft() for queue in queues if queue[0].name == first.name]
        measured = [op for op in rows if op.duration_ns is not None]
        slowest = max(measured, key=lambda op: op.duration_ns or 0, default=first)
        if measured and _COLLECTIVE.search(first.name):
            # Each device's time includes its wait for the others, so the longest overstates it.
            mean_ns = fmean(op.duration_ns or 0 for op in measured)
            slowest = _DeviceRow(first.line, first.name, first.inputs, mean_ns, slowest.latency_ns)
        yield slowest


def _input_columns(sheet: Sheet) -> list[list[int | None]]:
    """Return the columns of each input's dtype and four dimensions."""
    return [
        [sheet.column(f"INPUT_{n}_DATATYPE")]
        + [sheet.column(f"INPUT_{n}_{axis}_PAD[LOGICAL]", f"INPUT_{n}_{axis}") for axis in "WZYX"]
        for n in range(_MOST_INPUTS)
    ]


def _inputs(row: Row, columns: list[list[int | None]]) -> str:
    parts = []
    for dtype, *axes in columns:
        if sizes := [text for axis in axes if (text := row.text(axis)).lower() not in _NO_SIZE]:
            # "32[2]" is the padded size with the logical one in brackets.
            logical = (re.sub(r".*\[|\]|[.,]0+$|\D", "", size) for size in sizes)
            parts.append(f"{row.text(dtype).lower()}[{','.join(logical)}]")
    return ", ".join(parts)
