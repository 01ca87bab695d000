"""The reader for Kineto's Chrome traces, as torch.profiler has written them since 2021."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from ..errors import InputError
from .events import START, Allocation, Capture, Event, Role, in_order
from .names import host_name, kernel_name, user_frame
from .repair import mend, repaired, too_deep
from .shapes import describe_inputs

__all__ = ["read_kineto", "repaired"]

_BATCH = 4096
_MAX_US = 1e17
_ROLES: dict[str, Role] = {
    "cpu_op": "op",
    "operator": "op",
    "user_annotation": "span",
    "python_function": "frame",
    "kernel": "kernel",
    "mtia_ccp_events": "kernel",
    "gpu_memcpy": "transfer",
    "memcpy": "transfer",
    "gpu_memset": "fill",
    "memset": "fill",
    "runtime": "runtime",
    "cuda_runtime": "runtime",
    "cuda_driver": "runtime",
    "xpu_runtime": "runtime",
    "xpu_driver": "runtime",
    "mtia_runtime": "runtime",
    "privateuse1_runtime": "runtime",
    "privateuse1_driver": "runtime",
}
# c10::DeviceType, best first. Spyre's allocator writes 20 and its profiler repeats it as 1.
_MEMORY_TYPES = {
    "cpu": (0,),
    "cuda": (1,),
    "rocm": (1, 6),
    "xpu": (12,),
    "mtia": (19,),
    "spyre": (20, 1),
}
_SPYRE_NAME = re.compile(
    r"__aiu_profiler__|^AIU \d|^aiu[A-Z]|^launch_(?:jobplan|kernel):|^spyre_kernel_v"
    r"|sdsc_fused|inductor-spyre|spyreCodeDir"
)
_MTIA_JOBS = ("pe_exe", "merge", "remote")


class _Arguments(Struct, frozen=True, gc=False):
    correlation: Any = None
    device: Any = None
    labels: Any = None
    dimensions: Raw = field(default=Raw(), name="Input Dims")
    types: Raw = field(default=Raw(), name="Input type")
    size: Any = field(default=None, name="Bytes")
    address: Any = field(default=None, name="Addr")
    total: Any = field(default=None, name="Total Allocated")
    device_type: Any = field(default=None, name="Device Type")
    sycl_queue: Any = field(default=None, name="sycl queue")


class _Written(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | int | None = None
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: _Arguments | None = None


class _Envelope(Struct):
    events: list[Raw] | None = field(default=None, name="traceEvents")
    devices: Any = field(default=None, name="deviceProperties")
    roctracer_version: Any = None
    hip_runtime_version: Any = None
    profile_memory: Any = None


_NO_ARGUMENTS = _Arguments()
_decode_envelope = msgspec.json.Decoder(_Envelope | list[Raw]).decode
_decode_events = msgspec.json.Decoder(list[_Written], strict=False).decode


def read_kineto(content: bytearray, source: str) -> Capture:
    """Decode a trace. `content` may be repaired in place."""
    try:
        envelope = _envelope(content, source)
        if envelope.events is None:
            raise InputError(
                f"{source} is JSON without traceEvents, so it is no Kineto trace; "
                "use the file that export_chrome_trace() writes"
            )
        collector = _Collector(source)
        for batch in _batches(envelope.events):
            collector.add(batch)
    except RecursionError:
        raise too_deep(source) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = re.sub(r"\$\[\d+\]", "event", " ".join(str(error).split()))
        raise InputError(
            f"{source} is not laid out as a Kineto trace ({cause}); "
            "use the file that export_chrome_trace() writes"
        ) from None
    return collector.capture(envelope)


def _envelope(content: bytearray, source: str) -> _Envelope:
    decoded = None
    if content.isascii():
        try:
            decoded = _decode_envelope(content)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            pass
    if decoded is None:
        mend(content, source)
        decoded = _decode_envelope(content)
    return decoded if isinstance(decoded, _Envelope) else _Envelope(decoded)


def _batches(events: list[Raw]) -> Iterator[list[_Written]]:
    # Decoding all events at once would take several times the file's size.
    events.reverse()
    while events:
        batch = events[: -_BATCH - 1 : -1]
        del events[-_BATCH:]
        yield _decode_events(b"[" + b",".join(batch) + b"]")


def _whole(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
        return int(value)
    return int(value) if isinstance(value, int | float) and abs(value) < 2**64 else None


class _Collector:
    """Turns written events into compact ones that share their names."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lists: defaultdict[str, list[Event]] = defaultdict(list)
        self.memory: defaultdict[int | None, list[Allocation]] = defaultdict(list)
        self.vendors: set[str] = set()
        self.origin_us: float | None = None
        self.length_ns: float | None = None
        self.kinds: dict[tuple[object, object], tuple[Role, str, str, list[Event]] | None] = {}
        self.lanes: dict[tuple[object, object], int] = {}
        self.devices: dict[str, int] = {}
        self.describe_inputs = cache(describe_inputs)

    def add(self, batch: list[_Written]) -> None:
        if self.origin_us is None:
            # Subtracted first, because a double cannot hold such timestamps in nanoseconds.
            times = (e.ts // 1 for e in batch if e.ph == "X" and e.ts and 0 < e.ts < _MAX_US)
            self.origin_us = next(times, None)
        if self.origin_us is None and any(e.ph in ("X", "i") for e in batch):
            self.origin_us = 0.0
        origin_us, kinds, lanes = self.origin_us or 0.0, self.kinds, self.lanes
        for written in batch:
            if written.ph != "X":
                self._add_other(written, origin_us)
                continue
            key = (written.cat, written.name)
            if key not in kinds:
                kinds[key] = self._classify(written)
            kind = kinds[key]
            if kind is None:
                continue
            role, name, detail, target = kind
            start_us, duration_us = written.ts, written.dur
            on_host = role not in ("kernel", "transfer", "fill")
            if duration_us is None or not 0 <= duration_us < _MAX_US:
                duration_us = 0.0
            if start_us is None or not -_MAX_US < start_us < _MAX_US:
                if on_host:
                    raise InputError(
                        f"{self.source} has an event {name!r} with no usable ts; record it again"
                    )
                start_us = 0.0
            lane = lanes.setdefault((written.pid, written.tid), len(lanes))
            start_ns = round((start_us - origin_us) * 1000)
            event = Event(role, name, start_ns, round(duration_us * 1000), lane, detail)
            target.append(event)
            arguments = written.args or _NO_ARGUMENTS
            if role == "op":
                if arguments.dimensions:
                    event.detail = self.describe_inputs(
                        bytes(arguments.dimensions), bytes(arguments.types)
                    )
            elif role == "runtime" or not on_host:
                event.correlation = _whole(arguments.correlation) or 0
                if not on_host:
                    device = written.pid if arguments.device is None else arguments.device
                    event.device = self.devices.setdefault(str(device), len(self.devices))
                    event.timed = start_us > 0
                    if arguments.sycl_queue is not None:
                        self.vendors.add("xpu")

    def _add_other(self, written: _Written, origin_us: float) -> None:
        arguments = written.args or _NO_ARGUMENTS
        if written.name == "[memory]":
            size = _whole(arguments.size)
            if size is not None and written.ts is not None and abs(written.ts) < _MAX_US:
                self.memory[_whole(arguments.device_type)].append(
                    Allocation(
                        round((written.ts - origin_us) * 1000),
                        size,
                        _whole(arguments.address) or 0,
                        _whole(arguments.total),
                    )
                )
        elif isinstance(arguments.labels, str) and _SPYRE_NAME.search(arguments.labels):
            self.vendors.add("spyre")

    def _classify(self, written: _Written) -> tuple[Role, str, str, list[Event]] | None:
        category, name = (written.cat or "").strip().lower(), str(written.name or "unnamed")
        role = _ROLES.get(category)
        if role == "frame":
            frame = user_frame(name)
            return (role, frame, "", self.lists[role]) if frame else None
        if _SPYRE_NAME.search(name):
            self.vendors.add("spyre")
        if category.startswith(("xpu_", "mtia_")) or name.startswith("__xpu_profiler__"):
            self.vendors.add("mtia" if category.startswith("mtia_") else "xpu")
        if category == "trace" and name.startswith("PyTorch Profiler") and written.dur:
            self.length_ns = written.dur * 1000
        if role in ("op", "span"):
            role, name = host_name(name, annotation=role == "span")
            return role, name, "", self.lists["host"]
        if category == "mtia_ccp_events":
            if name.startswith(("event_wait", "event_record")):
                return None
            if name in _MTIA_JOBS:
                return "kernel", name, name, self.lists["job"]
            role = "transfer" if name.startswith("dma_request") else role
        if role == "kernel":
            return role, kernel_name(name), name, self.lists[role]
        if role == "runtime" and "Launch" in name:
            self.vendors.add("rocm" if name.startswith("hip") else "cuda")
        return None if role is None else (role, name, "", self.lists[role])

    def capture(self, envelope: _Envelope) -> Capture:
        lists = self.lists
        if not any(lists.values()) and self.length_ns is None:
            raise InputError(
                f"{self.source} has no op, annotation or kernel of torch.profiler; it may come "
                "from another tool, or from a schedule that never reached its active steps"
            )
        # MTIA's job rows cover their kernels, so they count only where there is nothing finer.
        kernels = lists["kernel"] or lists["job"]
        device = self._device(envelope, bool(kernels or lists["transfer"] or lists["fill"]))
        recorded = [self.memory[kind] for kind in _MEMORY_TYPES[device] if self.memory[kind]]
        memory = sorted(recorded[0], key=START) if recorded else None
        if memory is None and device == "cpu" and envelope.profile_memory:
            memory = []
        if (self.origin_us or 0) < 1e6:
            _trust_a_first_start_of_zero(kernels)
            _trust_a_first_start_of_zero(lists["transfer"])
            _trust_a_first_start_of_zero(lists["fill"])
        return Capture(
            self.source,
            device,
            "" if device == "cpu" else self._hardware(envelope.devices),
            host=in_order(lists["host"]),
            runtime=in_order(lists["runtime"]),
            frames=in_order(lists["frame"]),
            kernels=kernels,
            transfers=lists["transfer"],
            # Spyre's memsets are allocations timed on the host.
            fills=() if device == "spyre" else lists["fill"],
            memory=memory,
            length_ns=self.length_ns,
        )

    def _device(self, envelope: _Envelope, has_device_work: bool) -> str:
        for vendor in ("spyre", "xpu", "mtia", "rocm"):
            if vendor in self.vendors:
                return vendor
        if not has_device_work and "cuda" not in self.vendors:
            return "cpu"
        return "rocm" if envelope.roctracer_version or envelope.hip_runtime_version else "cuda"

    def _hardware(self, properties: object) -> str:
        listed = properties if isinstance(properties, list) else []
        cards = [card for card in listed if isinstance(card, dict)]
        used = [card for card in cards if str(card.get("id")) in self.devices] or cards
        name = str(used[0].get("name") or "") if used else ""
        # "AIU 0" is a card's number, which must not make two cards look like different hardware.
        return re.sub(r"^AIU \d+$", "AIU", name)


def _trust_a_first_start_of_zero(events: list[Event]) -> None:
    """Tools shift traces to begin at 0. One event of a stream can really start there."""
    by_lane = defaultdict(list)
    for event in events:
        if not event.timed:
            by_lane[event.lane].append(event)
    for untimed in by_lane.values():
        untimed[0].timed = len(untimed) == 1
