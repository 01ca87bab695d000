"""The card: one owner process, one asynchronous queue."""

import fcntl
import functools
import itertools
import json
import os
import random
import tempfile
import threading
import time
import warnings

import torch

from . import tracer

KERNEL, MEMCPY, MEMSET, RUNTIME = range(4)
SCHEDULER_THREAD = 1

_tracer = tracer.load() if os.environ.get("STANDIN_TRACING", "1") == "1" else None
# Real kernel names carry a hash that changes between checkouts.
_name_hash = "".join(random.SystemRandom().choices("abcdefghijklmnopqrstuvwxyz234567", k=16))
_busy_until_ns = 0
_correlations = itertools.count(1)
correlated = False
"""Whether launches leave runtime records, as they do in newer builds."""


@functools.cache
def open_card() -> int:
    """Take the card until this process exits."""
    path = os.environ.get("STANDIN_CARD", os.path.join(tempfile.gettempdir(), "spyre-standin-card"))
    lock = os.open(path + os.environ.get("SPYRE_DEVICES", "0"), os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise RuntimeError("cannot open /dev/vfio/0: Device or resource busy") from None
    return lock


def launch(ops: str, ms: float, *, traced: bool = True, **arguments) -> None:
    """Queue a kernel and return at once. `traced=False` loses its record, as a full buffer does."""
    name = f"spyre_kernel_v1_fused_{ops}_{_name_hash}#0"
    with torch.profiler.record_function(f"launch_jobplan:{name}"):
        if os.environ.get("STANDIN_ESTIMATED"):
            arguments["timestamp_source"] = "estimated (host completion, 1 ns/tick)"
        if correlated:
            arguments["correlation"] = _submit()
        _queue(KERNEL, name if traced else None, ms, **arguments)


def _submit() -> int:
    """A marker on the op's thread. The scheduler's thread submits once the card is free."""
    number, asked_ns = next(_correlations), time.time_ns() + 20_000
    while time.time_ns() < asked_ns + 20_000:  # Kineto's clock is a few microseconds off ours.
        pass
    thread, late_ns = threading.get_native_id(), max(asked_ns, _busy_until_ns) + 1000
    _record(RUNTIME, "aiuCpuLaunch", asked_ns, asked_ns, thread, correlation=number)
    for name in ("aiuLaunchControlBlocks", "aiuSubmitToHardware"):
        _record(RUNTIME, name, late_ns, late_ns + 500, SCHEDULER_THREAD, correlation=number)
        late_ns += 1000
    return number


def transfer(direction: str, ms: float) -> None:
    """A blocking copy, "HtoD" or "DtoH"."""
    _queue(MEMCPY, f"Memcpy ({direction})", ms)
    synchronize()


def allocate(ms: float) -> None:
    """Host time that the trace shows as a device memset."""
    open_card()
    start_ns = time.time_ns()
    time.sleep(ms / 1e3)
    _record(MEMSET, "Memset (Device)", start_ns, time.time_ns())


class FallbackWarning(UserWarning):
    """Shown once, like torch-spyre's."""


def fall_back(op: str) -> None:
    """Run an op on the CPU."""
    warnings.warn(f"{op} is falling back to cpu", FallbackWarning, stacklevel=2)


warnings.simplefilter("once", FallbackWarning)


def synchronize(device: object = None) -> None:
    time.sleep(max(0, _busy_until_ns - time.time_ns()) / 1e9)


def _queue(kind: int, name: str | None, ms: float, **arguments) -> None:
    global _busy_until_ns
    open_card()
    start_ns = max(_busy_until_ns, time.time_ns())
    _busy_until_ns = start_ns + round(ms * 1e6)
    if name:
        _record(kind, name, start_ns, _busy_until_ns, **arguments)


def _record(kind: int, name: str, start_ns: int, end_ns: int, thread: int = 0, **arguments) -> None:
    if _tracer:
        arguments |= {} if thread else {"device": 0, "stream": 1}
        text = "".join(f"{key}\n{json.dumps(value)}\n" for key, value in arguments.items())
        _tracer.card_event(kind, name.encode(), start_ns, end_ns, thread, text.encode())
