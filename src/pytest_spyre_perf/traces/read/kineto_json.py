"""This module decodes a Kineto trace's JSON in batches, and only the fields that are used."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from ...text.errors import InputError

_BATCH_BYTES = 1 << 18
_BATCH_EVENTS = 1024
_EVENTS_START = re.compile(rb'"traceEvents"\s*:\s*\[')
_NEXT_EVENT = re.compile(rb'\}\s*,\s*(?=\{\s*"ph")')


class Arguments(Struct, frozen=True, gc=False):
    """An event's arguments are untyped, because programs add their own under the same keys."""

    types: Raw = field(default=Raw(), name="Input type")
    dimensions: Raw = field(default=Raw(), name="Input Dims")
    total: Any = field(default=None, name="Total Allocated")
    size: Any = field(default=None, name="Bytes")
    device_type: Any = field(default=None, name="Device Type")
    address: Any = field(default=None, name="Addr")
    device: Any = None
    correlation: Any = None
    labels: Any = None
    timestamp_source: Any = None
    calibration_device: Any = None
    provenance_key: Any = None
    debug_handles: Any = None
    bundle: Any = field(default=None, name="sdsc_bundle_dir_prefix")
    sycl_queue: Any = field(default=None, name="sycl queue")


class RawEvent(Struct, gc=False):
    """This is an event as the file has it."""

    ph: str = ""
    cat: str | None = None
    name: str | int | None = None
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: Arguments | None = None


class Envelope(Struct):
    """The envelope is the file's top level."""

    events: list[Raw] | None = field(default=None, name="traceEvents")
    devices: Any = field(default=None, name="deviceProperties")
    roctracer_version: Any = None
    hip_runtime_version: Any = None
    profile_memory: Any = None


_decode_envelope = msgspec.json.Decoder(Envelope | list[Raw]).decode
_decode_events = msgspec.json.Decoder(list[RawEvent], strict=False).decode


def decode(content: bytearray, source: str) -> Iterator[list[RawEvent] | Envelope]:
    """Yield batches of events and then the envelope, or raise msgspec's errors or RecursionError.

    All events at once would take several times the file's size in memory.
    """
    opening = _EVENTS_START.search(content)
    start = position = opening.end() if opening else len(content)
    done = 0
    # Cutting between events saves a pass over the file. A cut in the wrong place cannot decode.
    while cut := _NEXT_EVENT.search(content, position + _BATCH_BYTES):
        try:
            batch = _decode_events(b"".join((b"[", content[position : cut.start() + 1], b"]")))
        except msgspec.DecodeError:
            break
        position, done = cut.end(), done + len(batch)
        yield batch
    if position - start > len(content) // 2:
        rest, done = _decode_envelope(content[:start] + content[position:]), 0
    else:
        rest = _decode_envelope(content)  # Too much is left to make a copy of it.
    envelope = rest if isinstance(rest, Envelope) else Envelope(rest)
    if envelope.events is None:
        raise InputError(
            f"{source} is JSON without traceEvents, so it is no Kineto trace; "
            "use the file that export_chrome_trace() writes"
        )
    events = envelope.events[done:][::-1]
    envelope.events = None
    while events:
        yield _decode_events(b"[%b]" % b",".join(events[: -_BATCH_EVENTS - 1 : -1]))
        del events[-_BATCH_EVENTS:]
    yield envelope
