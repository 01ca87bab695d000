"""What the trace records: the op table, the timeline and the card's telemetry."""

from typing import Literal

from .record import Amount, Record

Kind = Literal["op", "kernel", "transfer", "python", "module", "span"]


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
    predicted_ms: Amount | None = None
    """What Spyre's compiler expected of a kernel. Only a result has this."""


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
    """The kinds of which a baseline kept only the costliest."""
    estimated_timestamps: bool = False
    """Whether that is the `loss`. It may last, so it does not keep host times out of a baseline."""
    memset_ms: Amount | None = None
    """Spyre's allocations, which its trace shows as memsets."""
    plan: str = ""
    """A digest of the kernels' provenance keys."""

    @property
    def pt_util(self) -> float | None:
        """The PT-array utilisation of all kernels that have one, weighted by their time."""
        known = [entry for entry in self.entries if entry.pt_util is not None]
        ms = sum(entry.self_ms for entry in known)
        return sum((entry.pt_util or 0) * entry.self_ms for entry in known) / ms if ms else None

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
