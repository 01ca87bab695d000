"""These records hold the outcome of a measurement, and of a whole run."""

from typing import Any, Literal

from ..rules.verdicts import Verdict
from .record import Amount, Count, Record
from .run import Baseline, DeviceSource, Environment
from .trace import Bar, Entry, Telemetry


class Metric(Record, frozen=True):
    """A metric is one row of a result's table."""

    value: float
    unit: str
    """`unit` is `ms`, `s`, `MB`, `FLOP`, `items/s`, `x` or `count`."""
    verdict: Verdict
    baseline: float | None = None
    change: float | None = None
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    """`tolerance` is absent where the metric is only reported."""
    limit: float | None = None
    detectable: float | None = None
    """`detectable` is the smallest slowdown that this run would have caught nine times in ten."""
    source: DeviceSource | None = None
    raw: float | None = None
    """`raw` is a host metric's centre before any correction for the machine's state."""
    p50: float | None = None
    """`p50` and `p95` are given for the times of tokens."""
    p95: float | None = None


class Cause(Record, frozen=True):
    """A cause says where time or memory was added to one call."""

    name: str
    kind: Literal["op", "kernel", "python", "module", "span", "step", "compiler", "memory"]
    change_ms: float
    share: float | None = None
    """`share` is this cause's part of all that was added."""
    calls: tuple[float, float] | None = None
    """`calls` holds the count before and after. Zero before means new, and zero after means
    gone."""
    inputs: tuple[str, str] | None = None
    source: str | None = None
    """`source` is `file:line` of the innermost calling line in the user's project."""
    code: str | None = None
    detail: str = ""
    """`detail` says how a plan's step, a function of the compiler or a line's memory changed."""
    callers: tuple[str, ...] = ()
    """`callers` holds the lines through which the test reached `source`, innermost first."""


class PlanResult(Record, frozen=True):
    """This identifies the plan of a call that runs compiled code."""

    digest: str
    changed: bool
    """`changed` says whether the plan differs from the reference's. With no reference it is
    false."""


class PlanChange(Record, frozen=True):
    """This says how a plan differs from the reference's."""

    direction: Literal["better", "worse", "neither"]
    size: float
    """`size` is the relative change of the price or, with no price, of the count that moved
    most."""
    measure: str
    """`measure` is the metric that `size` is of."""
    summary: str
    """`summary` holds the kinds of step that came and went, worded alike for every test that
    shares the change."""


class Rate(Record, frozen=True):
    """A rate says how near the whole call, or one of its ops, comes to the device's limits."""

    name: str
    ms: Amount
    flops: Count
    traffic_mb: Count
    gflop_s: Count
    gb_s: Count


class Peaks(Record, frozen=True):
    """The peaks are the most that a device can do."""

    gflop_s: Count
    gb_s: Count


class Charts(Record, frozen=True):
    """This record holds what the HTML report draws."""

    samples_ms: tuple[float, ...] = ()
    baseline_quantiles_ms: tuple[float, ...] = ()
    warmup_ms: tuple[float, ...] = ()
    timeline: tuple[Bar, ...] = ()


class Result(Record, frozen=True):
    test: str
    name: str | None
    verdict: Verdict
    reason: str
    metrics: dict[str, Metric]
    causes: tuple[Cause, ...]
    notes: tuple[str, ...]
    artifacts: tuple[str, ...]
    failed: bool
    """`failed` says whether this result turned the run red."""
    accepted: bool = False
    """`accepted` says whether --spyre-accept waived it."""
    diagnosis: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """`changed` holds versions that differ from the baseline's, as `torch 2.13.0 -> 2.14.1`."""
    processes: int = 0
    device: str | None = None
    command: str | None = None
    """`command` is the shell command that records this measurement as the new baseline."""
    telemetry: tuple[Telemetry, ...] = ()
    charts: Charts | None = None
    candidate: Baseline | None = None
    """`candidate` is this measurement as a baseline, where it is fit to be one."""
    rates: tuple[Rate, ...] = ()
    """`rates` starts with the whole call, and goes on with its costliest ops."""
    peaks: Peaks | None = None
    inputs: str = ""
    environment: Environment | None = None
    kernels: tuple[Entry, ...] = ()
    """`kernels` holds the kernels of one call, costliest first."""
    commit: str | None = None
    """`commit` and `date` are set only where the results of several commits were merged."""
    date: str | None = None
    params: dict[str, float | str] = {}
    """`params` holds the test's numeric parameters, and a stand-in for a value that its id
    hides."""
    trend: str = ""
    """`trend` is the measurement's recent history, where a store is configured."""
    group: str | None = None
    """`group` and `extra_info` hold what a test gave the `benchmark` fixture."""
    extra_info: dict[str, Any] = {}
    calls: int = 0
    """`calls` says how many calls the stopwatch saw. A cost that comes more seldom than that can
    be missed."""
    replaces: str = ""
    """After an update, `replaces` says how the new baseline differs from the old one."""
    confirmed_against: str | None = None
    """This is the commit of the baseline's own code, if the test was measured in turns with
    that."""
    plan: PlanResult | None = None
    plan_change: PlanChange | None = None
    same_work: bool = False
    """`same_work` says that the plan and the ops were compared, and equal the reference's."""


class Results(Record, frozen=True):
    """This is the content of the file that --spyre-json writes."""

    format: int
    results: tuple[Result, ...]
    exit_code: int = 0
    """`exit_code` is pytest's status, which also counts tests that failed for other reasons."""
    notes: tuple[str, ...] = ()
    against: str | None = None
    commit: str | None = None
    date: str | None = None
    """`date` is the time at which the run ended, in ISO 8601."""
    dirty: bool = False
    """`dirty` says whether tracked files differed from the commit."""
    baseline_changes: tuple[str, ...] = ()
    """This holds a line for each stored baseline that the change under review alters."""
    merged: bool = False
    """`merged` says whether `spyre-perf report` made it from other files, so that it can be made
    again."""
