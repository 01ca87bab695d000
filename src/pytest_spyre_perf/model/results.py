"""The outcome of a measurement, and of a whole run."""

from typing import Any, Literal

from ..rules.verdicts import Verdict
from .record import Amount, Count, Record
from .run import Baseline, DeviceSource, Environment
from .trace import Bar, Entry, Telemetry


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
    kind: Literal["op", "kernel", "python", "module", "span", "step", "compiler", "memory"]
    change_ms: float
    share: float | None = None
    """Of all the time that the trace gained."""
    calls: tuple[float, float] | None = None
    """Before and after. Zero before is a new entry; zero after, a vanished one."""
    inputs: tuple[str, str] | None = None
    source: str | None = None
    """`file:line` of the innermost calling line in the user's project."""
    code: str | None = None
    detail: str = ""
    """For a step of a plan or a function of the compiler, how it changed."""
    callers: tuple[str, ...] = ()
    """The lines through which the test reached `source`, innermost first."""


class PlanResult(Record, frozen=True):
    """The plan of a call that runs compiled code."""

    digest: str
    changed: bool
    """Whether it differs from its reference's. Without a reference this is false."""


class PlanChange(Record, frozen=True):
    """How a plan differs from its reference's."""

    direction: Literal["better", "worse", "neither"]
    size: float
    """The relative change of its price or, where it has none, of the count that moved most."""
    measure: str
    """The metric that `size` is of."""
    summary: str
    """The kinds of step that came and went, worded alike for every test that shares the change."""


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
    """The test's parameters: each number, and a stand-in for a value that the id does not show."""
    trend: str = ""
    """Its recent history, where a store is configured."""
    group: str | None = None
    """With `extra_info`, what a test gave the `benchmark` fixture."""
    extra_info: dict[str, Any] = {}
    calls: int = 0
    """How many calls the stopwatch saw. A cost that comes more seldom than that can be missed."""
    replaces: str = ""
    """For an update, how the new baseline differs from the one that it replaced."""
    confirmed_against: str | None = None
    """The commit of the baseline's own code, where the test was measured in turns with it."""
    plan: PlanResult | None = None
    plan_change: PlanChange | None = None
    same_work: bool = False
    """Whether its plan and its ops were compared, and are exactly those of the reference."""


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
    baseline_changes: tuple[str, ...] = ()
    """What the change under review does to the stored baselines, a line for each."""
    merged: bool = False
    """Whether `spyre-perf report` made it from other files, so that it can be made again."""
