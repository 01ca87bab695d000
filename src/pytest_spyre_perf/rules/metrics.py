"""This is the one table of metrics. A new metric is a row here, and an instrument that reads it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

WALL, CPU, DEVICE, WORK = "wall", "cpu", "device", "work"
COMPILE_CALLS, MEMORY, LEAK = "compile_calls", "memory", "leak"
FIRST_TOKEN, PER_TOKEN = TOKEN_TIMES = ("first_token", "per_token")
TIMES = (WALL, CPU, DEVICE)
"""`TIMES` holds the times of a whole call."""
PART = "part:"
"""`PART` is the prefix of a `parts` pattern among the metrics."""
MIB = 1 << 20

InstrumentName = Literal["counts", "stopwatch", "leak", "trace", "compile cost"]
Mode = Literal["timed", "work", "compile"]
MODES: dict[Mode, tuple[InstrumentName, ...]] = {
    "timed": ("counts", "stopwatch", "leak", "trace", "compile cost"),
    "work": ("counts", "leak", "compile cost"),
    "compile": ("counts", "compile cost"),
}
"""A mode is only a name for a set of instruments, which are read in this order."""

Rule = Literal["sampled", "once", "exact", "priced", "reported"]
"""`Rule` says how a metric is held against its reference.

A `sampled` time has many samples in each process, and a time taken `once` has one. An `exact`
figure needs no statistics. `priced` is the cost of the work that changed. A `reported` figure takes
no tolerance, though it may take a limit.
"""

HOST_FLOOR = 0.025
"""`HOST_FLOOR` is the least spread between processes of host times, as seen on an undisturbed
shared machine."""
KERNEL_FLOOR = 0.006
"""`KERNEL_FLOOR` is the least spread of traced kernel time, as Spyre cards show it."""
TRACED_HOST_FLOOR = 0.05
"""`TRACED_HOST_FLOOR` is the least spread of host times with the profiler on, which come from
few calls."""
ONE_OFF_FLOOR = 0.08
"""`ONE_OFF_FLOOR` is the least spread of a compile or a first call, of which a process has only
one."""


@dataclass(frozen=True)
class Definition:
    word: str
    """`word` is the metric's name in a sentence."""
    unit: str = "ms"
    instrument: InstrumentName = "stopwatch"
    rule: Rule = "reported"
    default: Literal["run", "wall"] | float | None = None
    """`default` is the tolerance where no marker names one: the run's, wall time's, a number or
    none."""
    least_growth: float = 0.0
    """Under the default tolerance, a growth of less than this many units is no regression."""
    limit: str | None = None
    """`limit` is the keyword of @perf_budget that limits the metric."""
    field: str | None = None
    """`field` says where a baseline holds the metric, unless that is among the timings or the
    counts."""
    floor: float = 0.0
    """`floor` is the least spread that is assumed between processes, as a log ratio."""
    stands_in_for_price: bool = False
    """This says whether the metric takes the tolerance of `work` where a price cannot decide."""
    same_on_any_machine: bool = False
    """This says whether a baseline from other hardware can gate the metric."""
    of_plan: bool = False
    """`of_plan` says whether only a call that runs compiled code has the metric."""
    higher_is_better: bool = False
    tracked: bool = True
    """`tracked` says whether the metric belongs in a history. Some depend on what ran before."""


def _time(word: str, limit: str, default: Literal["run", "wall"], floor: float) -> Definition:
    return Definition(word, "ms", "stopwatch", "sampled", default, limit=limit, floor=floor)


def _exact(word: str, unit: str, instrument: InstrumentName, **more: Any) -> Definition:
    return Definition(word, unit, instrument, "exact", same_on_any_machine=True, **more)


METRICS = {
    WALL: _time("wall time", "wall_ms", "run", HOST_FLOOR),
    CPU: _time("CPU time", "cpu_ms", "run", HOST_FLOOR),
    DEVICE: _time("device time", "device_ms", "run", KERNEL_FLOOR),
    FIRST_TOKEN: _time("time to first token", "first_token_ms", "wall", HOST_FLOOR),
    PER_TOKEN: _time("time per token", "per_token_ms", "wall", HOST_FLOOR),
    WORK: Definition("work", "ms", "counts", "priced", "wall", tracked=False),
    "ops": _exact("ops", "count", "counts", limit="ops"),
    "flops": _exact("FLOPs", "FLOP", "counts", stands_in_for_price=True),
    "traffic": _exact("traffic", "MB", "counts", stands_in_for_price=True),
    "allocated": _exact("allocation", "MB", "counts"),
    "python_calls": _exact("Python calls", "count", "counts"),
    "syncs": _exact("host syncs", "count", "counts", limit="syncs"),
    "kernels": _exact("kernels", "count", "counts", limit="kernels", field="kernel_count"),
    "plan_bytes": _exact("plan bytes", "MB", "counts", stands_in_for_price=True, of_plan=True),
    "relayouts": _exact("relayouts", "count", "counts", limit="relayouts", of_plan=True),
    COMPILE_CALLS: _exact(
        "compile calls", "count", "compile cost", default="run", field="compile_cost.calls"
    ),
    MEMORY: _exact("peak memory", "MB", "trace", default="run", least_growth=1, limit="memory_mb"),
    # A leak on every n-th call is measured only roughly, so a known one may grow by half.
    LEAK: _exact("leak", "MB", "leak", default=0.5, least_growth=1000 / MIB, limit="leak_mb"),
    "graph_breaks": _exact(
        "graph breaks", "count", "counts", default=0, limit="graph_breaks", field="graph_breaks"
    ),
    "fallbacks": _exact(
        "CPU fallbacks", "count", "counts", default=0, limit="fallbacks", field="fallback_count"
    ),
    "compile": Definition(
        "compile time", "s", "stopwatch", "once", 1.0, 1, "compile_s", floor=ONE_OFF_FLOOR
    ),
    "first_call": Definition(
        "first call", "ms", "stopwatch", "once", 1.0, 1000, floor=ONE_OFF_FLOOR, tracked=False
    ),
    "p95": Definition("p95 wall time", limit="p95_ms", field="p95_ms"),
    "throughput": Definition(
        "throughput", "items/s", limit="min_throughput", higher_is_better=True
    ),
    "op_compile": Definition("compile time of eager ops", "s", tracked=False),
    "self_cpu": Definition(
        "time in ops", "ms", "trace", field="profile.self_cpu_ms", tracked=False
    ),
    "transfer": Definition("transfer time", "ms", "trace", field="on_card.transfer_ms"),
    "memset": Definition("allocation time", "ms", "trace", field="on_card.memset_ms"),
    "pt_util": Definition(
        "PT-array utilisation", "%", "trace", field="on_card.pt_util", higher_is_better=True
    ),
    "speedup": Definition("speed-up", "x", higher_is_better=True),
}
COUNTS = tuple(
    name
    for name, metric in METRICS.items()
    if (metric.instrument, metric.rule, metric.field) == ("counts", "exact", None)
    and not metric.of_plan
)
"""`COUNTS` holds the figures that follow from the ops and the Python of a call."""


def definition(name: str, unit: str | None = None) -> Definition:
    """Look up a metric, a part, or another tool's metric.

    Where another tool gives no `unit`, the metric's name has to suggest one.
    """
    if name in METRICS:
        return METRICS[name]
    if name.startswith(PART):
        return Definition(name.replace(PART, "part "), "ms", "trace", "sampled")
    if unit is None and re.search("throughput|bandwidth|per_s", name):
        unit = "B/s" if re.search("byte|bandwidth", name) else "items/s"
    elif unit is None:
        hints = {"memory|bytes|size": "MB", "count": "count"}
        unit = next((each for hint, each in hints.items() if re.search(hint, name)), "ms")
    is_rate = name.endswith("throughput") or unit.lower().endswith(("/s", "/sec", "per second"))
    return Definition(name, unit, higher_is_better=is_rate)
