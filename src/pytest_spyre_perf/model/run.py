"""One measurement in one process, and the baseline that is made of several."""

from statistics import median_low
from typing import Annotated, Literal

from msgspec import Meta

from ..rules.metrics import MODES, WALL, InstrumentName
from .record import Amount, Record
from .timings import Process
from .trace import Bar, Profile, Telemetry
from .work import CompileCost, Op, Work

DeviceSource = Literal["traced", "estimated", "predicted"]


SPEED_SETTINGS = ("threads", "tracing", "ATEN_CPU_CAPABILITY")
"""The settings that change how fast a call runs, but not what it does."""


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
    """Only release 0.2 wrote this, and nothing reads it."""

    @property
    def plans_vary(self) -> bool:
        """Whether two compiles of the same code can differ in speed."""
        return self.shown.get("layout solver") == "cpsat"

    @property
    def instruments(self) -> tuple[InstrumentName, ...]:
        """The instruments that were read. Without the stopwatch, the hardware does not matter."""
        modes = (each for mode, each in MODES.items() if mode == self.settings.get("mode"))
        return next(modes, MODES["timed"])


class Compilation(Record, frozen=True):
    """What torch.compile did during warm-up."""

    seconds: Amount
    cached: bool
    """Whether the front end was skipped, which only happened up to release 0.2."""
    stages_s: dict[str, float] = {}
    graph_breaks: tuple[str, ...] = ()
    """Each as `file:line: reason`."""
    recompiles: tuple[str, ...] = ()
    passes_s: dict[str, float] = {}
    """Each pass of Spyre's compiler, without the passes inside it."""
    build_s: Amount = 0.0
    """The part of `seconds` that went to building or loading binaries."""


class Run(Record, frozen=True):
    """Everything one process learnt about one measurement."""

    timings: Process
    environment: Environment
    inputs: str
    """Shapes and dtypes of the call's arguments."""
    device_source: DeviceSource | None = None
    profile: Profile | None = None
    compilation: Compilation | None = None
    work: Work | None = None
    fallbacks: dict[str, float] = {}
    """CPU fallbacks per call, by op."""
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
    drift: float = 0.0
    """The change from the first samples to the last, where they never stopped moving."""
    error: str | None = None
    """Why the timings are not those of the intended code, such as a fall-back to eager."""
    unfit: str | None = None
    """Why the timings may neither be recorded nor compared, such as a debugger."""
    notes: tuple[str, ...] = ()
    unread_plan: bool = False
    """Whether it ran compiled code whose steps could not be seen, so that it has no counts."""
    compile_cost: CompileCost | None = None
    captured: dict[str, str] = {}
    """The shapes that the workload brings along itself, as a closure does, by their names."""
    leaking_lines: tuple[Op, ...] = ()
    """The lines whose memory is kept, with the bytes for one call as `allocated`."""

    @property
    def live(self) -> bool:
        """Whether it was measured, and not read from a file."""
        return self.first_call_ms is not None

    @property
    def repeatable(self) -> bool:
        """Whether another process could add to it. A file says the same every time."""
        timed = "stopwatch" in self.environment.instruments
        return self.live and timed and not (self.error or self.unfit)


class Reading(Record, frozen=True):
    """A run, with what only a report needs."""

    run: Run
    trace: str | None = None
    """The path of the traced pass's export."""
    files: tuple[str, ...] = ()
    """Other files worth attaching to a failure."""
    generated_code: tuple[str, ...] = ()
    """The path of each compiled graph's code."""
    timeline: tuple[Bar, ...] = ()
    telemetry: tuple[Telemetry, ...] = ()


class BaselineCode(Record, frozen=True):
    """What it takes to find a baseline's code again, and to know that it would run the same."""

    dirty: bool
    """Whether tracked files differed from the commit, so that the commit is not that code."""
    sources: str
    """A digest of the test's file and of the project's files that the call ran."""
    packages: dict[str, str]
    """The version of each package that the tests had imported."""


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
    code: BaselineCode | None = None
    compile_cost: CompileCost | None = None
    captured: dict[str, str] = {}

    @property
    def graph_breaks(self) -> int | None:
        """How often Dynamo split the graph. A recorded file does not say."""
        if "source" in self.environment.settings:
            return None
        return len(self.compilation.graph_breaks) if self.compilation else 0

    @property
    def fallback_count(self) -> float | None:
        """How many ops of a call ran on the CPU. A recorded file does not say."""
        return None if "source" in self.environment.settings else sum(self.fallbacks.values())

    @property
    def p95_ms(self) -> float | None:
        """The tail of wall time in the middle process."""
        tails = [each.metrics[WALL].p95 for each in self.processes if WALL in each.metrics]
        return median_low(tails) if tails else None

    @property
    def on_card(self) -> Profile | None:
        """The profile, if it has all the records of a card."""
        traced = self.profile and self.device_source == "traced" and not self.profile.loss
        return self.profile if traced else None

    @property
    def kernel_count(self) -> float | None:
        """How many kernels one call launches."""
        return (self.on_card.kernels or 0) if self.on_card else None
