"""This module reads Kineto's Chrome traces, as torch.profiler has written them since 2021."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cache

import msgspec

from ...text.errors import InputError
from ..events import START, Allocation, Capture, Event, Origin, Role, in_order
from ..names import host_name, kernel_name, user_frame
from .kineto_json import Arguments, Envelope, RawEvent, decode
from .repair import mend, too_deep
from .shapes import describe_inputs

_MAX_INTEGER = 2**64
_ROUNDER = 1.5 * 2**52
_ON_DEVICE = ("kernel", "transfer", "fill")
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
# These are values of c10::DeviceType in order of preference. Spyre's allocator writes 20, and its
# profiler repeats the record as 1.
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


_NO_ARGUMENTS = Arguments()


def read_kineto(content: bytearray, source: str, shapes: bool = True) -> Capture:
    """Decode a trace. `content` may be repaired in place. `shapes=False` saves time."""
    try:
        with suppress(msgspec.DecodeError, UnicodeError):
            return _read(content, source, shapes)
        mend(content, source)
        return _read(content, source, shapes)
    except RecursionError:
        raise too_deep(source) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = re.sub(r"\$\[\d+\]", "event", " ".join(str(error).split()))
        raise InputError(
            f"{source} is not laid out as a Kineto trace ({cause}); "
            "use the file that export_chrome_trace() writes"
        ) from None


def _read(content: bytearray, source: str, shapes: bool) -> Capture:
    collector, envelope = _Collector(source, shapes), Envelope()
    for part in decode(content, source):
        if isinstance(part, Envelope):
            envelope = part
        else:
            collector.add(part)
    return collector.capture(envelope)


def _whole(value: object) -> int | None:
    if value is None or (type(value) is int and -_MAX_INTEGER < value < _MAX_INTEGER):
        return value
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value):
        return int(value)
    return int(value) if isinstance(value, float) and abs(value) < _MAX_INTEGER else None


class _Collector:
    """A collector turns the file's events into compact ones that share their names."""

    def __init__(self, source: str, shapes: bool) -> None:
        self.source = source
        self.shapes = shapes
        self.lists: defaultdict[str, list[Event]] = defaultdict(list)
        self.memory: defaultdict[int | None, list[Allocation]] = defaultdict(list)
        self.vendors: set[str] = set()
        self.origin_us: float | None = None
        self.length_ns: float | None = None
        self.kinds: dict[tuple[object, object], tuple[Role, str, str, list[Event]] | None] = {}
        self.lanes: dict[tuple[object, object], int] = {}
        self.devices: dict[str, int] = {}
        self.origins: dict[str, Origin] = {}
        self.describe_inputs = cache(describe_inputs)

    def add(self, batch: list[RawEvent]) -> None:
        if self.origin_us is None:
            # The origin is subtracted first, as a double cannot hold epoch times in nanoseconds.
            used = [e.ts for e in batch if e.ph == "X" or e.name == "[memory]"]
            times = (ts // 1 for ts in used if ts and 0 < ts < _MAX_US)
            self.origin_us = next(times, 0.0 if used else None)
        # This loop runs for every event, so it keeps to locals and makes no avoidable call.
        origin_us, kinds, lanes = self.origin_us or 0.0, self.kinds, self.lanes
        pid: object = self
        tid: object = self
        lane = 0
        for written in batch:
            if written.ph != "X":
                if written.ph != "f" and written.ph != "s":
                    self._add_other(written, origin_us)
                continue
            try:
                kind = kinds[written.cat, written.name]
            except KeyError:
                kind = kinds[written.cat, written.name] = self._classify(written)
            if kind is None:
                continue
            role, name, detail, target = kind
            start_us, duration_us = written.ts, written.dur
            if duration_us is None or not 0.0 <= duration_us < _MAX_US:
                duration_us = 0.0
            if start_us is None or not abs(start_us) < _MAX_US:
                if role not in _ON_DEVICE:
                    raise InputError(
                        f"{self.source} has an event {name!r} with no usable ts; record it again"
                    )
                start_us = 0.0
            if written.tid != tid or written.pid != pid:
                pid, tid = written.pid, written.tid
                lane = lanes.setdefault((str(pid), str(tid)), len(lanes))
            # Whole nanoseconds make nesting exact. This is round(), at a third of its cost.
            start_ns = (start_us - origin_us) * 1000.0 + _ROUNDER - _ROUNDER
            event = Event(
                role, name, start_ns, duration_us * 1000.0 + _ROUNDER - _ROUNDER, lane, detail
            )
            target.append(event)
            if role == "op":
                if self.shapes and (given := written.args) and given.dimensions:
                    event.detail = self.describe_inputs(bytes(given.dimensions), bytes(given.types))
            elif role == "runtime":
                given = written.args or _NO_ARGUMENTS
                # Spyre numbers its collectives and calibrations in the same field.
                if given.calibration_device is None and not name.startswith("aiuCommsColl"):
                    event.correlation = _whole(given.correlation) or 0
            elif role in _ON_DEVICE:
                event.timed = start_us > 0
                self._place(event, written)

    def _place(self, event: Event, written: RawEvent) -> None:
        arguments = written.args or _NO_ARGUMENTS
        event.correlation = _whole(arguments.correlation) or 0
        device = written.pid if arguments.device is None else arguments.device
        event.device = self.devices.setdefault(str(device), len(self.devices))
        if arguments.sycl_queue is not None:
            self.vendors.add("xpu")
        if str(arguments.timestamp_source).startswith("estimated"):
            self.lists["estimated"].append(event)
        key, handles, bundle = arguments.provenance_key, arguments.debug_handles, arguments.bundle
        if (key or handles or bundle) and event.detail not in self.origins:
            numbers = tuple(re.findall(r"[\w-]+", str(handles or "")))
            self.origins[event.detail] = Origin(str(key or ""), numbers, str(bundle or ""))

    def _add_other(self, written: RawEvent, origin_us: float) -> None:
        arguments = written.args or _NO_ARGUMENTS
        if written.name == "[memory]":
            size = _whole(arguments.size)
            if size is not None and written.ts is not None and abs(written.ts) < _MAX_US:
                self.memory[_whole(arguments.device_type)].append(
                    Allocation(
                        (written.ts - origin_us) * 1000.0 + _ROUNDER - _ROUNDER,
                        size,
                        _whole(arguments.address) or 0,
                        _whole(arguments.total),
                    )
                )
        elif isinstance(arguments.labels, str) and _SPYRE_NAME.search(arguments.labels):
            self.vendors.add("spyre")

    def _classify(self, written: RawEvent) -> tuple[Role, str, str, list[Event]] | None:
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

    def capture(self, envelope: Envelope) -> Capture:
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
            for events in (kernels, lists["transfer"], lists["fill"]):
                _trust_a_first_start_of_zero(events)
        return Capture(
            self.source,
            device,
            "" if device == "cpu" else self._hardware(envelope.devices),
            host=in_order(lists["host"]),
            runtime=in_order(lists["runtime"]),
            frames=in_order(lists["frame"]),
            kernels=kernels,
            transfers=lists["transfer"],
            fills=() if device == "spyre" else lists["fill"],
            estimated=lists["estimated"],
            memsets=sorted(lists["fill"], key=START) if device == "spyre" else (),
            origins=self.origins,
            memory=memory,
            length_ns=self.length_ns,
        )

    def _device(self, envelope: Envelope, has_device_work: bool) -> str:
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
        name = " ".join(str(used[0].get("name") or "").split()) if used else ""
        # "AIU 0" is a card's number, which must not make two cards look like different hardware.
        return re.sub(r"^AIU \d+$", "AIU", name)


def _trust_a_first_start_of_zero(events: list[Event]) -> None:
    """Take a stream's only start of 0 as real, since some tools shift a trace to begin there."""
    by_lane = defaultdict(list)
    for event in events:
        if not event.timed:
            by_lane[event.lane].append(event)
    for untimed in by_lane.values():
        untimed[0].timed = len(untimed) == 1
