"""Small synthetic traces and Tracy reports. Times are in microseconds unless named otherwise."""

import json
from itertools import count
from pathlib import Path

from pytest_spyre_perf.traces.recording import load_profile

EPOCH_US = 7_000_000_000_000
_files = count()


def span(cat, name, start, length, tid=1, pid=100, **args):
    event = {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid}
    return event | {"ts": EPOCH_US + start, "dur": length, "args": args}


def op(name, start, length, tid=1, dims=None, types=None):
    shapes = {"Input Dims": dims, "Input type": types} if dims else {}
    return span("cpu_op", name, start, length, tid, **shapes)


def annotation(name, start, length, tid=1):
    return span("user_annotation", name, start, length, tid)


def step(number, start, length):
    return annotation(f"ProfilerStep#{number}", start, length)


def kernel(name, start, length, correlation=0, stream=7, device=0):
    """`start=None` writes a timestamp of zero."""
    event = span("kernel", name, start or 0, length, stream, device, correlation=correlation)
    return event | {"ts": 0} if start is None else event


def launch(start, correlation, name="cudaLaunchKernel", cat="cuda_runtime", length=1, tid=1):
    return span(cat, name, start, length, tid, correlation=correlation)


def memory(start, size, address=0, device_type=0):
    args = {"Bytes": size, "Addr": address, "Device Type": device_type}
    return {
        "ph": "i",
        "name": "[memory]",
        "pid": 100,
        "tid": 1,
        "ts": EPOCH_US + start,
        "args": args,
    }


def spyre_launch(ops, start, kernel_start, length, recorded=True):
    """A launch span and its kernel, with no correlation between them."""
    name = f"spyre_kernel_v1_fused_{ops}_abcdefghijklmnop#0"
    launched = [kernel(name, kernel_start, length)] if recorded else []
    return [annotation(f"launch_jobplan:{name}", start, 5), *launched]


def loop(calls, pause=0):
    """Kernels alone. Each call is a list of (name, length), and is followed by `pause`."""
    events, now = [], 0
    for call in calls:
        for name, length in call:
            events.append(kernel(name, now, length))
            now += length + 2
        now += pause
    return events


def write(folder, content, **top):
    """Write events as a trace, or text or bytes as they are."""
    if isinstance(content, list):
        content = json.dumps({"schemaVersion": 1, **top, "traceEvents": content})
    path = Path(folder, f"recorded{next(_files)}")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def profile_of(folder, content, between=None, **top):
    return load_profile(write(folder, content, **top), between).profile


def entries(profile, kind):
    return {entry.name: entry for entry in profile.entries if entry.kind == kind}


OPS_HEADER = (
    "OP CODE,OP TYPE,DEVICE ID,DEVICE ARCH,OP TO OP LATENCY [ns],DEVICE KERNEL DURATION [ns],"
    "HOST DURATION [ns],INPUT_0_X,INPUT_0_DATATYPE"
)


def device_op(name, ns, device=0, latency_ns=500, width=32):
    return f"{name},tt_dnn_device,{device},blackhole,{latency_ns},{ns},900,{width},BFLOAT16"


def signpost(name):
    return f"{name},signpost,,,,,,,"


def ops_report(*rows):
    return "\n".join([OPS_HEADER, *rows, ""])


def zone(name, start, end, core=1, risc="BRISC", chip=0, run=0):
    """Both markers of a zone, in cycles. `end=None` leaves it open."""
    markers = [(start, "ZONE_START")] + [(end, "ZONE_END")] * (end is not None)
    return "\n".join(
        f"{chip},{core},1,{risc},9,{cycle},0,{run},,,{name},{kind},7,kernel.cpp,"
        for cycle, kind in markers
    )


def device_log(*zones, preamble="ARCH: wormhole_b0, CHIP_FREQ[MHz]: 500"):
    header = (
        "PCIe slot, core_x, core_y, RISC processor type, timer_id, time[cycles since reset], "
        "data, run host ID, trace id, trace id counter, zone name, type, source line, "
        "source file, meta data"
    )
    return "\n".join([preamble, header, *zones, ""])
