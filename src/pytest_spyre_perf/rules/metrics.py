"""The one table of metrics. A new one is a row here, and a collector that yields its value."""

import re
from dataclasses import dataclass
from typing import Literal

WALL, CPU, DEVICE, WORK = "wall", "cpu", "device", "work"
FIRST_TOKEN, PER_TOKEN = TOKEN_TIMES = ("first_token", "per_token")
PART = "part:"
"""The prefix of a `parts` pattern among the metrics."""


@dataclass(frozen=True)
class Definition:
    """What a metric is, whatever its value."""

    word: str
    """How a sentence names it."""
    unit: str = "ms"
    limit: str | None = None
    """The keyword of @perf_budget that limits it."""
    tolerance: Literal["default", "asked"] | None = None
    """Whether the run's tolerance applies to it, only one that names it, or none."""
    floor: float = 0.0
    """The least spread that is assumed between processes, as a log ratio."""
    sampled: bool = False
    """Whether sampling yields it. Device time is sampled only where it cannot be traced."""
    counted: bool = False
    """Whether it follows from what a call does, with no clock."""
    higher_is_better: bool = False
    aside: bool = False
    """A failure shows it only where it is gated."""
    tracked: bool = True
    """Whether it belongs in a history. Some depend on the baseline, or on what ran before."""


HOST_FLOOR = 0.025
"""Host times on an undisturbed shared machine."""
KERNEL_FLOOR = 0.006
"""Traced kernel time, as Spyre cards show it."""
TRACED_HOST_FLOOR = 0.05
"""Host times with the profiler on, which come from few calls."""

METRICS = {
    WALL: Definition("wall time", "ms", "wall_ms", "default", HOST_FLOOR, sampled=True),
    CPU: Definition("CPU time", "ms", "cpu_ms", "default", HOST_FLOOR, sampled=True),
    DEVICE: Definition("device time", "ms", "device_ms", "default", KERNEL_FLOOR, sampled=True),
    FIRST_TOKEN: Definition(
        "time to first token", "ms", "first_token_ms", "asked", HOST_FLOOR, sampled=True
    ),
    PER_TOKEN: Definition(
        "time per token", "ms", "per_token_ms", "asked", HOST_FLOOR, sampled=True
    ),
    WORK: Definition("work", "ms", tolerance="asked", tracked=False),
    "ops": Definition("ops", "count", "ops", "asked", counted=True),
    "flops": Definition("FLOPs", "FLOP", tolerance="asked", counted=True),
    "traffic": Definition("traffic", "MB", tolerance="asked", counted=True),
    "allocated": Definition("allocation", "MB", tolerance="asked", counted=True),
    "python_calls": Definition("Python calls", "count", tolerance="asked", counted=True),
    "syncs": Definition("host syncs", "count", "syncs", "asked", counted=True),
    "memory": Definition("peak memory", "MB", "memory_mb", "asked", aside=True),
    "compile": Definition("compile time", "s", "compile_s", "asked", 0.08, aside=True),
    "p95": Definition("p95 wall time", "ms", "p95_ms", aside=True),
    "throughput": Definition("throughput", "items/s", "min_throughput", higher_is_better=True),
    "graph_breaks": Definition("graph breaks", "count", "graph_breaks"),
    "fallbacks": Definition("CPU fallbacks", "count", "fallbacks"),
    "kernels": Definition("kernels", "count", "kernels", aside=True),
    "first_call": Definition("first call", aside=True, tracked=False),
    "self_cpu": Definition("time in ops", aside=True, tracked=False),
    "transfer": Definition("transfer time", aside=True),
    "memset": Definition("allocation time", aside=True),
    "op_compile": Definition("compile time of eager ops", "s", aside=True, tracked=False),
    "pt_util": Definition("PT-array utilisation", "%", higher_is_better=True),
    "speedup": Definition("speed-up", "x", higher_is_better=True),
}
TIMES = (WALL, CPU, DEVICE)
"""The times of a whole call."""
COUNTS = tuple(name for name, metric in METRICS.items() if metric.counted)
MIB = 1 << 20


def definition(name: str, unit: str | None = None) -> Definition:
    """Also for a part, and for another tool's metric, whose name must do where it has no `unit`."""
    if name in METRICS:
        return METRICS[name]
    if name.startswith(PART):
        return Definition(name.replace(PART, "part "))
    if unit is None and re.search("throughput|bandwidth|per_s", name):
        unit = "B/s" if re.search("byte|bandwidth", name) else "items/s"
    elif unit is None:
        hints = {"memory|bytes|size": "MB", "count": "count"}
        unit = next((each for hint, each in hints.items() if re.search(hint, name)), "ms")
    is_rate = name.endswith("throughput") or unit.lower().endswith(("/s", "/sec", "per second"))
    return Definition(name, unit, higher_is_better=is_rate)
