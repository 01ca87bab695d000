"""These records hold what a trace shows: the op table, the timeline and the card's telemetry."""

from typing import Literal

from .record import Amount, Record

Kind = Literal["op", "kernel", "transfer", "python", "module", "span"]


class Entry(Record, frozen=True):
    """An entry is one row of the op table. Its figures are for one call of the workload."""

    name: str
    kind: Kind
    calls: Amount
    self_ms: Amount
    """`self_ms` is an op's host time outside nested ops. For other kinds it is `total_ms`."""
    total_ms: Amount
    device_ms: Amount | None = None
    """`device_ms` is the time of the kernels that it launched, where the trace links them."""
    inputs: str = ""
    """`inputs` gives the shapes and dtypes of its costliest calls."""
    source: str = ""
    """`source` is the `file:line` that calls it, where stacks or provenance were recorded."""
    lines: dict[str, str] = {}
    """`lines` holds the text of every line that a kernel was compiled from, by `file:line`."""
    pt_util: Amount | None = None
    """`pt_util` is a Spyre kernel's ideal time as a percentage of its measured time."""
    predicted_ms: Amount | None = None
    """`predicted_ms` is the time that Spyre's compiler expected. No baseline stores it."""


class Profile(Record, frozen=True):
    """A profile is what a trace says about one call. None means that the trace cannot tell."""

    calls: int
    """`calls` is how many calls the trace held."""
    entries: tuple[Entry, ...] = ()
    host_ms: Amount | None = None
    """`host_ms` runs from the start of a call until the device is idle, with the profiler on."""
    self_cpu_ms: Amount | None = None
    device_samples_ms: tuple[Amount, ...] = ()
    """These are the kernel times of each call, with any overlap counted once."""
    kernels: Amount | None = None
    transfers: Amount | None = None
    transfer_ms: Amount | None = None
    idle_ms: Amount | None = None
    """`idle_ms` is the sum of the gaps between a call's first and last kernel."""
    waits: Amount | None = None
    """`waits` counts how often the workload itself made the host wait for the device."""
    memory_mb: Amount | None = None
    """`memory_mb` is the peak of tensor memory above its level at the call's start, in MiB."""
    memory_growth_mb: float | None = None
    """`memory_growth_mb` is the tensor memory that each call leaves allocated."""
    sequence_varies: bool = False
    """`sequence_varies` says that the calls launched different sequences of kernels."""
    loss: str | None = None
    """`loss` says why device time cannot be trusted, as when records were lost."""
    warnings: tuple[str, ...] = ()
    trimmed: tuple[Kind, ...] | None = None
    """`trimmed` lists the kinds of entry of which a baseline kept only the costliest."""
    estimated_timestamps: bool = False
    """This says that `loss` is due to estimated timestamps, so host times can be recorded."""
    memset_ms: Amount | None = None
    """`memset_ms` is the time of Spyre's allocations, which its trace shows as memsets."""
    plan: str = ""
    """`plan` is a digest of the kernels' provenance keys."""

    @property
    def pt_util(self) -> float | None:
        """Return the PT-array utilisation of the kernels that have one, weighted by their time."""
        known = [entry for entry in self.entries if entry.pt_util is not None]
        ms = sum(entry.self_ms for entry in known)
        return sum((entry.pt_util or 0) * entry.self_ms for entry in known) / ms if ms else None


class Bar(Record, frozen=True):
    """A bar is one event on the timeline of a call."""

    name: str
    lane: Literal["host", "device"]
    start_ms: float
    duration_ms: float
    depth: int = 0


class Telemetry(Record, frozen=True):
    """This is one row of aiu-smi's output. A column with no data is absent from `values`."""

    card: str
    time_s: float
    """`time_s` counts from the epoch in a log, and from the trace's start in a result."""
    values: dict[str, float]
    """`values` has keys such as power_w, temperature_c, pt_active_percent and memory_gib."""
