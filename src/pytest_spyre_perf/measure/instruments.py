"""One process's instruments."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch

from ..devices import Device
from ..devices.environment import describe, untimed
from ..model import DeviceSource, Environment
from .collectors.compile import CompileWatch
from .collectors.profiler import Profiler
from .host.probes import Probes
from .interference import (
    inner_profiler_refused,
    logs_quietened,
    refuse_outer_profiler,
    tracers_paused,
    unpausable,
)
from .ranks import Ranks


@dataclass
class Instruments:
    """What all measurements of a process share. The device is opened on first use."""

    device: Device
    watch: CompileWatch
    root: Path
    """Source files are named from here."""
    progress: Callable[[str], None]
    machine: str | None = None
    variables: Sequence[str] = ()
    max_time_s: float | None = None
    stacks: bool = False
    telemetry: bool = False
    work_only: bool = False
    own_cache: bool = False
    """Whether no other process shares this one's compile cache."""
    core_mhz: float | None = None
    ranks: Ranks | None = None
    alone: Callable[[], AbstractContextManager[None]] = nullcontext
    """Keeps other workers off this host's CPUs."""

    @functools.cached_property
    def probes(self) -> Probes:
        """Their buffers last, because their place in memory affects their times."""
        return Probes()

    @functools.cached_property
    def profiler(self) -> Profiler:
        """For the traced passes."""
        return Profiler(self.device)

    @functools.cached_property
    def target(self) -> torch.device:
        """The device, opened."""
        return self.device.open()

    @functools.cached_property
    def device_source(self) -> DeviceSource | None:
        """How device time is obtained here."""
        if self.device.activity is None or self.work_only:
            return None
        with self.watch.looking_away():
            return "traced" if self.profiler.can_trace() else "estimated"

    def agreed(self, value: float) -> float:
        """`value`, or under torchrun the largest of all ranks'. It keeps their calls in step."""
        return self.ranks.most(value) if self.ranks else value

    def unfit(self) -> str | None:
        """Why timings here may neither be recorded nor compared, if so."""
        return None if self.work_only else self.device.unfit() or unpausable()

    def environment(self) -> Environment:
        """As it is now: a test may set its own thread count or compiler settings."""
        described = describe(
            self.device,
            tracing=self.device_source == "traced",
            machine=self.machine,
            variables=self.variables,
            ranks=self.ranks.size if self.ranks else 1,
        )
        return untimed(described) if self.work_only else described


@contextmanager
def undisturbed(*, grad: bool) -> Iterator[None]:
    """The conditions of every timed call."""
    refuse_outer_profiler()
    with tracers_paused(), torch.set_grad_enabled(grad), logs_quietened(repeated=False):
        yield


@contextmanager
def repeating() -> Iterator[None]:
    """Around the calls after the first, which has already shown its warnings and logs."""
    with (
        warnings.catch_warnings(action="ignore"),
        inner_profiler_refused(),
        logs_quietened(repeated=True),
    ):
        yield
