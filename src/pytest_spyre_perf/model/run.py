"""One measurement in one process, and the baseline that is made of several."""

from typing import Annotated, Literal

from msgspec import Meta

from .record import Amount, Record
from .timings import Process
from .trace import Bar, Profile, Telemetry
from .work import Work

DeviceSource = Literal["traced", "estimated"]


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
