"""These records hold one measurement in one process, and the baseline that several make."""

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
"""`SPEED_SETTINGS` holds the settings that change how fast a call runs, but not what it does."""


class Environment(Record, frozen=True):
    """An environment says where a measurement was taken."""

    device: str
    hardware: dict[str, str]
    """`hardware` must match for two measurements to compare, unless the user names the machine."""
    settings: dict[str, str]
    """`settings` must always match for two measurements to compare."""
    shown: dict[str, str]
    """`shown` holds versions and the card's address, which are reported but need not match."""
    machine: str | None = None
    old_settings: dict[str, str] | None = None
    """Only release 0.2 wrote this, and nothing reads it."""

    @property
    def plans_vary(self) -> bool:
        """Say whether two compiles of the same code can differ in speed."""
        return self.shown.get("layout solver") == "cpsat"

    @property
    def instruments(self) -> tuple[InstrumentName, ...]:
        """Return the instruments that were read. Without the stopwatch, the hardware does not
        matter."""
        modes = (each for mode, each in MODES.items() if mode == self.settings.get("mode"))
        return next(modes, MODES["timed"])

    @property
    def timed(self) -> bool:
        """Say whether the stopwatch was among the instruments."""
        return "stopwatch" in self.instruments


class Compilation(Record, frozen=True):
    """This record holds what torch.compile did during warm-up."""

    seconds: Amount
    cached: bool
    """`cached` says that the compiler's front end was skipped. Only files up to release 0.2 have
    it."""
    stages_s: dict[str, float] = {}
    graph_breaks: tuple[str, ...] = ()
    """Each graph break is written as `file:line: reason`."""
    recompiles: tuple[str, ...] = ()
    passes_s: dict[str, float] = {}
    """`passes_s` holds the time in each pass of Spyre's compiler, without the passes inside it."""
    build_s: Amount = 0.0
    """`build_s` is the part of `seconds` that went to building or loading binaries."""


class Run(Record, frozen=True):
    """This record holds everything one process learnt about one measurement."""

    timings: Process
    environment: Environment
    inputs: str
    """`inputs` lists the shapes and dtypes of the call's arguments."""
    device_source: DeviceSource | None = None
    profile: Profile | None = None
    compilation: Compilation | None = None
    work: Work | None = None
    fallbacks: dict[str, float] = {}
    """`fallbacks` holds CPU fallbacks per call, by op."""
    first_call_ms: float | None = None
    warmup_ms: tuple[float, ...] = ()
    samples_ms: tuple[float, ...] = ()
    """`samples_ms` holds wall samples in order, thinned to a few hundred."""
    unqueued_p95_ms: float | None = None
    """`unqueued_p95_ms` is the tail of single calls, less the time that they waited for a CPU."""
    too_large: bool = False
    """`too_large` says whether a call has too many ops to trace."""
    elsewhere: str | None = None
    """`elsewhere` says where part of a call runs out of sight of the counts and the trace."""
    took_turns: bool = False
    """`took_turns` says whether each stretch of `timings` is a turn, taken opposite another
    process."""
    drift: float = 0.0
    """`drift` is the change from the first samples to the last, where they never stopped moving."""
    error: str | None = None
    """`error` says why the timings are not those of the intended code, such as a fall-back to
    eager."""
    unfit: str | None = None
    """`unfit` says why the timings may neither be recorded nor compared, such as a debugger."""
    notes: tuple[str, ...] = ()
    unread_plan: bool = False
    """`unread_plan` says whether it ran compiled code whose steps could not be seen, so that it
    has no counts."""
    compile_cost: CompileCost | None = None
    captured: dict[str, str] = {}
    """`captured` holds the shapes that the workload brings along itself, as a closure does, by
    their names."""
    leaking_lines: tuple[Op, ...] = ()
    """`leaking_lines` holds the lines whose memory is kept, with the bytes for one call as
    `allocated`."""

    @property
    def live(self) -> bool:
        """Say whether it was measured, and not read from a file."""
        return self.first_call_ms is not None

    @property
    def uncounted_note(self) -> str:
        """Say what the counts leave out, for a run that has an `elsewhere`."""
        return f"part of the call runs {self.elsewhere}, whose ops and memory are not counted"

    @property
    def repeatable(self) -> bool:
        """Say whether another process could add to it. A file says the same every time."""
        return self.live and self.environment.timed and not (self.error or self.unfit)


class Reading(Record, frozen=True):
    """A reading is a run, together with what only a report needs."""

    run: Run
    trace: str | None = None
    """`trace` is the path of the traced pass's export."""
    files: tuple[str, ...] = ()
    """`files` holds other files worth attaching to a failure."""
    generated_code: tuple[str, ...] = ()
    """`generated_code` is the path of each compiled graph's code."""
    timeline: tuple[Bar, ...] = ()
    telemetry: tuple[Telemetry, ...] = ()


class BaselineCode(Record, frozen=True):
    """This record holds what it takes to find a baseline's code again, and to know that it would
    run the same."""

    dirty: bool
    """`dirty` says whether tracked files differed from the commit, so that the commit is not
    that code."""
    sources: str
    """`sources` is a digest of the test's file and of the project's files that the call ran."""
    packages: dict[str, str]
    """`packages` holds the version of each package that the tests had imported."""


class Baseline(Record, frozen=True):
    """A baseline is what a measurement is compared with."""

    format: int
    test: str
    name: str | None
    inputs: str
    environment: Environment
    processes: Annotated[tuple[Process, ...], Meta(min_length=1)]
    commit: str | None = None
    device_source: DeviceSource | None = None
    quantiles_ms: tuple[Amount, ...] = ()
    """`quantiles_ms` is wall time at 0%, 5%, ... 100% of the samples."""
    compilation: Compilation | None = None
    fallbacks: dict[str, float] = {}
    profile: Profile | None = None
    work: Work | None = None
    code: BaselineCode | None = None
    compile_cost: CompileCost | None = None
    captured: dict[str, str] = {}

    @property
    def graph_breaks(self) -> int | None:
        """Return how often Dynamo split the graph. A recorded file does not say."""
        if "source" in self.environment.settings:
            return None
        return len(self.compilation.graph_breaks) if self.compilation else 0

    @property
    def fallback_count(self) -> float | None:
        """Return how many ops of a call ran on the CPU. A recorded file does not say."""
        return None if "source" in self.environment.settings else sum(self.fallbacks.values())

    @property
    def p95_ms(self) -> float | None:
        """Return the tail of wall time in the middle process."""
        tails = [each.metrics[WALL].p95 for each in self.processes if WALL in each.metrics]
        return median_low(tails) if tails else None

    @property
    def on_card(self) -> Profile | None:
        """Return the profile, if it has all the records of a card."""
        traced = self.profile and self.device_source == "traced" and not self.profile.loss
        return self.profile if traced else None

    @property
    def kernel_count(self) -> float | None:
        """Return how many kernels one call launches."""
        return (self.on_card.kernels or 0) if self.on_card else None
