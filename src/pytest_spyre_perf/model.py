"""The frozen records that flow between layers.

`Baseline` and `Results`, with all they contain, are stored formats: fields may be added with a
default, never renamed or removed.
"""

import math
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

Verdict = Literal[
    "error",
    "over-budget",
    "regressed",
    "not-compared",
    "inconclusive",
    "improved",
    "ok",
    "recorded",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Worst first. A measurement takes the first that any of its metrics has."""
SLOW: tuple[Verdict, ...] = ("over-budget", "regressed", "inconclusive")
"""The verdicts that are worth a cause and a trace."""

Kind = Literal["op", "kernel", "transfer", "python", "module", "span"]
DeviceSource = Literal["traced", "estimated"]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Count = Annotated[float, Meta(ge=0, le=1e30)]


class Record(Struct, frozen=True, omit_defaults=True):
    """A field left at its default is absent from JSON."""


class Entry(Record, frozen=True):
    """One row of the op table, per call of the workload."""

    name: str
    kind: Kind
    calls: Amount
    self_ms: Amount
    """Kernels and transfers: device time. Others: host time outside nested ops; for a module or
    span that excludes nothing, so it equals `total_ms`."""
    total_ms: Amount
    device_ms: Amount | None = None
    """Device time of the kernels launched inside it, where the trace links them."""
    inputs: str = ""
    """Shapes and dtypes of its costliest calls."""
    source: str = ""
    """`file:line` of the code that calls it, where stacks or its provenance were recorded."""
    lines: dict[str, str] = {}
    """The text of every line that a kernel was compiled from, by `file:line`."""
    pt_util: Amount | None = None
    """A Spyre kernel's ideal time, as a percentage of its time."""


class Profile(Record, frozen=True):
    """What a trace says about one call. None means that the trace cannot tell."""

    calls: int
    """How many calls the trace held."""
    entries: tuple[Entry, ...] = ()
    host_ms: Amount | None = None
    """From the start of a call until the device is idle, with the profiler on."""
    self_cpu_ms: Amount | None = None
    device_samples_ms: tuple[Amount, ...] = ()
    """Kernel time of each call, overlap counted once. Empty without kernel records."""
    kernels: Amount | None = None
    transfers: Amount | None = None
    transfer_ms: Amount | None = None
    idle_ms: Amount | None = None
    """Gaps between a call's first and last kernel."""
    waits: Amount | None = None
    """How often the workload itself made the host wait for the device."""
    memory_mb: Amount | None = None
    """Peak of tensor memory above its level at the start of the call, in MiB."""
    memory_growth_mb: float | None = None
    """Tensor memory that each call leaves allocated."""
    sequence_varies: bool = False
    """Whether calls launched different sequences of kernels."""
    loss: str | None = None
    """Why device time cannot be trusted, such as lost records."""
    warnings: tuple[str, ...] = ()
    trimmed: tuple[Kind, ...] | None = None
    """The kinds of which a baseline kept only the costliest. Release 0.1 did not say."""
    estimated_timestamps: bool = False
    """Whether that is the `loss`. It may last, so it does not keep host times out of a baseline."""
    memset_ms: Amount | None = None
    """Spyre's allocations, which its trace shows as memsets."""
    plan: str = ""
    """A digest of the kernels' provenance keys."""

    @property
    def grows(self) -> bool:
        """Whether each call leaves more tensor memory allocated."""
        return (self.memory_growth_mb or 0) > 0.01


class Bar(Record, frozen=True):
    """One event on the timeline of a call."""

    name: str
    lane: Literal["host", "device"]
    start_ms: float
    duration_ms: float
    depth: int = 0


class Telemetry(Record, frozen=True):
    """One aiu-smi row. A column with no data is absent from `values`."""

    card: str
    time_s: float
    """Seconds since the epoch when read from a log; since the trace's start in a result."""
    values: dict[str, float]
    """Keys such as power_w, temperature_c, pt_active_percent, memory_gib, pcie_rx_gib_s."""


class Series(Record, frozen=True):
    """One metric in one process: milliseconds, but MiB for memory and seconds for compile."""

    value: Amount
    """What one call costs, with its share of the costs that recur."""
    error: Amount
    """Relative standard error of `value` within the process."""
    p50: Amount
    p95: Amount
    mean: Amount
    count: int


class Environment(Record, frozen=True):
    """Where a measurement was taken."""

    device: str
    hardware: dict[str, str]
    """Must match to compare, unless the user names the machine."""
    settings: dict[str, str]
    """Must always match."""
    shown: dict[str, str]
    """Versions and the card's address: reported when they differ, never matched."""
    machine: str | None = None
    old_settings: dict[str, str] | None = None
    """On a card, the settings by which release 0.1 would have keyed it. Its own files have none."""

    @property
    def plans_vary(self) -> bool:
        """Whether two compiles of the same code can differ in speed."""
        return self.shown.get("layout solver") == "cpsat"

    @property
    def work_only(self) -> bool:
        """Whether nothing was timed, so that the hardware does not matter."""
        return self.settings.get("mode") == "work"


class Compilation(Record, frozen=True):
    """What torch.compile did during warm-up."""

    seconds: Amount
    cached: bool
    stages_s: dict[str, float] = {}
    graph_breaks: tuple[str, ...] = ()
    """Each as `file:line: reason`."""
    recompiles: tuple[str, ...] = ()
    passes_s: dict[str, float] = {}
    """Each pass of Spyre's compiler, without the passes inside it."""


class Op(Record, frozen=True):
    """What one line of the user's code did with one op on one set of shapes, in one call."""

    name: str
    """`python` for the line's own Python, whose `calls` are the functions and lines that it ran."""
    source: str = ""
    code: str = ""
    inputs: str = ""
    outputs: str = ""
    calls: Amount = 0
    flops: Count = 0
    traffic: Count = 0
    """In bytes, as `allocated` is."""
    allocated: Count = 0
    syncs: Amount = 0
    inner: tuple[str, ...] = ()
    """The ops that did its work, such as `aten::addmm` for `aten::linear`."""
    callers: tuple[str, ...] = ()
    """The user's lines further out. A baseline leaves them out."""
    ms: Amount = 0
    gap_ms: Amount = 0
    """The Python that led up to it."""
    varies: bool = False
    """Whether it differed between calls or processes."""


class Work(Record, frozen=True):
    """What one call does."""

    counts: dict[str, tuple[Count, Count]]
    """The least and the most that was seen of each count."""
    ops: tuple[Op, ...] = ()
    lines: tuple[Op, ...] = ()
    total_ms: Amount | None = None
    """The whole call, on the scale of its ops' times. None where they were not timed."""
    compiled: bool = False
    """Then the ops are those of the eager program, and the Python that of the compiled one."""
    size: int = 0
    """How many ops did the work, as a measure of how large a trace would be."""
    unknown: tuple[str, ...] = ()
    """Ops that have no formula for their FLOPs."""


class Level(Record, frozen=True):
    """In baselines of release 0.1: the workload's times while the machine ran at one speed."""

    canary_ms: Amount
    """A fixed piece of work on the calling thread, timed beside the samples."""
    values: dict[str, Amount]
    """The centre of each host metric."""
    parallel_canary_ms: Amount | None = None
    """The same on all of torch's threads, for a workload that uses them."""
    waiting: Amount = 0.0
    """Time that its threads spent queueing for a CPU, as a share of wall time."""


class Process(Record, frozen=True):
    """The timings of one process: the unit of evidence."""

    metrics: dict[str, Series]
    levels: tuple[Level, ...] = ()
    """Written by release 0.1 only, quietest first."""
    compile_cached: bool = False
    blocks: dict[str, tuple[Amount, ...]] = {}
    """For each stretch of samples, its host metrics and the time of each probe beside them."""
    neighbours: Amount = 0.0
    """Of the CPU time that this process left free, the share that others used."""
    stream_mb: Annotated[int, Meta(ge=0, le=1024)] = 0
    """Written by release 0.1 only: the size of a probe that is no longer run."""
    queueing: Amount = 0.0
    """The log of how many times faster its samples could have been without waiting for a CPU."""
    own_plan: bool = False
    """Whether it had a compile cache of its own, with a planner whose plans vary."""

    @property
    def queued(self) -> float:
        """`queueing`, also for a process of release 0.1."""
        return -math.log(max(0.02, 1 - self.levels[0].waiting)) if self.levels else self.queueing


class Run(Record, frozen=True):
    """Everything one process learnt about one measurement."""

    timings: Process
    environment: Environment
    inputs: str
    """Shapes and dtypes of the call's arguments."""
    device_source: DeviceSource | None = None
    profile: Profile | None = None
    compilation: Compilation | None = None
    op_compile_s: float = 0.0
    """What Spyre's eager ops took to compile."""
    work: Work | None = None
    fallbacks: dict[str, float] = {}
    """CPU fallbacks per call, by op."""
    items: float | None = None
    first_call_ms: float | None = None
    warmup_ms: tuple[float, ...] = ()
    samples_ms: tuple[float, ...] = ()
    """Wall samples in order, thinned to a few hundred."""
    unqueued_p95_ms: float | None = None
    """The tail of single calls, less the time that they waited for a CPU."""
    too_large: bool = False
    """Whether a call has too many ops to trace."""
    elsewhere: str | None = None
    """Where part of a call runs out of sight of the counts and the trace."""
    took_turns: bool = False
    """Whether each stretch of `timings` is a turn, taken opposite another process."""
    steady: bool = True
    error: str | None = None
    """Why the timings are not those of the intended code, such as a fall-back to eager."""
    unfit: str | None = None
    """Why the timings may neither be recorded nor compared, such as a debugger."""
    notes: tuple[str, ...] = ()

    @property
    def live(self) -> bool:
        """Whether it was measured, and not read from a file."""
        return self.first_call_ms is not None

    @property
    def repeatable(self) -> bool:
        """Whether another process could add to it. A file says the same every time."""
        return self.live and not (self.error or self.unfit or self.environment.work_only)


class Reading(Record, frozen=True):
    """A run, with what only a report needs."""

    run: Run
    trace: str | None = None
    """The path of the traced pass's export."""
    files: tuple[str, ...] = ()
    """Other files worth attaching to a failure."""
    timeline: tuple[Bar, ...] = ()
    telemetry: tuple[Telemetry, ...] = ()


class Baseline(Record, frozen=True):
    """What a measurement is compared with."""

    format: int
    test: str
    name: str | None
    inputs: str
    environment: Environment
    processes: Annotated[tuple[Process, ...], Meta(min_length=1)]
    commit: str | None = None
    device_source: DeviceSource | None = None
    quantiles_ms: tuple[Amount, ...] = ()
    """Wall time at 0%, 5%, ... 100% of the samples."""
    compilation: Compilation | None = None
    fallbacks: dict[str, float] = {}
    profile: Profile | None = None
    work: Work | None = None


class Metric(Record, frozen=True):
    """One line of a result."""

    value: float
    unit: str
    """`ms`, `s`, `MB`, `FLOP`, `items/s`, `x` or `count`."""
    verdict: Verdict
    baseline: float | None = None
    change: float | None = None
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    """Absent where the metric is reported without being compared against a tolerance."""
    limit: float | None = None
    detectable: float | None = None
    """The smallest slowdown that this run would have caught nine times in ten."""
    source: DeviceSource | None = None
    raw: float | None = None
    """A host metric's centre before any correction for the machine's state."""
    p50: float | None = None
    """With `p95`, for the times of tokens."""
    p95: float | None = None


class Cause(Record, frozen=True):
    """Where time was added, per call."""

    name: str
    kind: Literal["op", "kernel", "python", "module", "span"]
    change_ms: float
    share: float | None = None
    """Of all the time that the trace gained."""
    calls: tuple[float, float] | None = None
    """Before and after. Zero before is a new entry; zero after, a vanished one."""
    inputs: tuple[str, str] | None = None
    source: str | None = None
    """`file:line` of the innermost calling line in the user's project."""
    code: str | None = None


class Rate(Record, frozen=True):
    """How near the whole call, or one of its ops, comes to the device's limits."""

    name: str
    ms: Amount
    flops: Count
    traffic_mb: Count
    gflop_s: Count
    gb_s: Count


class Peaks(Record, frozen=True):
    """The most that a device can do."""

    gflop_s: Count
    gb_s: Count


class Charts(Record, frozen=True):
    """What the HTML report draws."""

    samples_ms: tuple[float, ...] = ()
    baseline_quantiles_ms: tuple[float, ...] = ()
    warmup_ms: tuple[float, ...] = ()
    timeline: tuple[Bar, ...] = ()


class Result(Record, frozen=True):
    """The outcome of one measurement."""

    test: str
    name: str | None
    verdict: Verdict
    reason: str
    metrics: dict[str, Metric]
    causes: tuple[Cause, ...]
    notes: tuple[str, ...]
    artifacts: tuple[str, ...]
    failed: bool
    """Whether this result turned the run red."""
    accepted: bool = False
    """Whether --spyre-accept waived it."""
    diagnosis: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """Versions that differ from the baseline's, as `torch 2.13.0 -> 2.14.1`."""
    processes: int = 0
    device: str | None = None
    command: str | None = None
    """The shell command that records this measurement as the new baseline."""
    telemetry: tuple[Telemetry, ...] = ()
    charts: Charts | None = None
    candidate: Baseline | None = None
    """This measurement as a baseline, where it is fit to be one."""
    rates: tuple[Rate, ...] = ()
    """The whole call, then its costliest ops."""
    peaks: Peaks | None = None
    inputs: str = ""
    environment: Environment | None = None
    kernels: tuple[Entry, ...] = ()
    """Those of one call, costliest first."""
    commit: str | None = None
    """With `date`, only where the results of several commits were merged."""
    date: str | None = None
    params: dict[str, float | str] = {}
    """The test's parameters: each number, and the id of anything else."""
    trend: str = ""
    """Its recent history, where a store is configured."""
    group: str | None = None
    """With `extra_info`, what a test gave the `benchmark` fixture."""
    extra_info: dict[str, Any] = {}


class Results(Record, frozen=True):
    """The content of --spyre-json."""

    format: int
    results: tuple[Result, ...]
    exit_code: int = 0
    """pytest's exit status, which also counts tests that failed for other reasons."""
    notes: tuple[str, ...] = ()
    against: str | None = None
    commit: str | None = None
    date: str | None = None
    """When the run ended, in ISO 8601."""
    dirty: bool = False
    """Whether tracked files differed from the commit."""
