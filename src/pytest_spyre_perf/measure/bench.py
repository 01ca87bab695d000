"""This module holds what all measurements of one process share."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch

from ..devices import Device
from ..devices.environment import describe, untimed
from ..model import DeviceSource, Environment
from ..rules.metrics import MODES, Mode
from ..rules.thresholds import DEFAULTS, Thresholds
from .collectors.compile import CompileWatch
from .collectors.profiler import Profiler
from .host.probes import Probes
from .interference import (
    unpausable,
)
from .ranks import Ranks


@dataclass
class Bench:
    """The bench holds the device and the settings. The device is opened on first use."""

    device: Device
    watch: CompileWatch
    root: Path
    """Source files are named by their paths from `root`."""
    progress: Callable[[str], None]
    machine: str | None = None
    variables: Sequence[str] = ()
    max_time_s: float | None = None
    stacks: bool = False
    telemetry: bool = False
    mode: Mode = "timed"
    core_mhz: float | None = None
    ranks: Ranks | None = None
    alone: Callable[[], AbstractContextManager[None]] = nullcontext
    """Inside `alone`, other workers keep off this host's CPUs."""

    thresholds: Thresholds = DEFAULTS
    measured: int = 0
    """`measured` says how many measurements this process has begun."""

    @property
    def timed(self) -> bool:
        """Say whether the stopwatch is among the instruments."""
        return "stopwatch" in MODES[self.mode]

    @property
    def computes(self) -> bool:
        """Say whether ops really run, so that each can be timed."""
        return self.mode != "compile" and self.device.kind != "meta"

    @functools.cached_property
    def probes(self) -> Probes:
        """The probes are made once, because their buffers' place in memory affects their times."""
        return Probes()

    @functools.cached_property
    def profiler(self) -> Profiler:
        return Profiler(self.device)

    @functools.cached_property
    def target(self) -> torch.device:
        """Open the device, and return it as torch names it."""
        return self.device.open()

    @functools.cached_property
    def device_source(self) -> DeviceSource | None:
        """Say how device time is obtained here."""
        if self.device.activity is None or not self.timed:
            return None
        with self.watch.looking_away():
            return "traced" if self.profiler.can_trace() else "estimated"

    def agreed(self, value: float) -> float:
        """Return `value`, or under torchrun the largest of all ranks', which keeps their calls
        in step."""
        return self.ranks.most(value) if self.ranks else value

    def unfit(self) -> str | None:
        """Say why timings here may neither be recorded nor compared, if so."""
        return (self.device.unfit() or unpausable()) if self.timed else None

    def environment(self) -> Environment:
        """Describe the environment as it is now, since a test may set its own threads or
        settings."""
        described = describe(
            self.device,
            tracing=self.device_source == "traced",
            machine=self.machine,
            variables=self.variables,
            ranks=self.ranks.size if self.ranks else 1,
        )
        return described if self.timed else untimed(described, self.mode)
