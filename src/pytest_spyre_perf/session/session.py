"""What all tests of one process share. Importing this imports torch."""

import math
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ..baselines.store import Store
from ..devices import Cpu, Device
from ..measure.bench import Bench
from ..measure.collectors.compile import CompileWatch
from ..measure.collectors.op_compiles import OP_COMPILES
from ..measure.ranks import Ranks
from ..model import Baseline, BaselineCode
from ..system import git, packages
from ..system.clock import REAL_NS
from ..workers.parent import Parent
from .baseline_code import sources_digest
from .earlier import Earlier
from .progress import Progress
from .settings import Settings


@dataclass
class Session:
    """The defaults suit a script, which is one process with nobody to ask or to wait for."""

    settings: Settings
    device: Device
    store: Store
    scratch: Callable[[], Path]
    """A folder that lasts as long as the session, made on first use."""
    progress: Progress = field(default_factory=Progress)
    earlier: Earlier = field(default_factory=Earlier)
    ranks: Ranks | None = None
    alone: Callable[[], AbstractContextManager[None]] = nullcontext
    """This keeps other workers off the host's CPUs."""
    judges: bool = False
    """Whether measurements get their verdicts here. A script and an extra process only measure."""
    parent: Parent | None = None
    known_commit: str | None = None
    """The controller tells this to a worker that has no repository of its own."""
    modules_of_pytest: Collection[str] = ()
    """The modules that were loaded before any conftest or test."""
    confirming_ns: int = 0
    """The time that has gone into settling open verdicts."""
    folders_used: set[str] = field(default_factory=set)
    """The baseline folders of the configurations that this run measured in."""
    names: dict[str, set[str | None]] = field(default_factory=dict)
    """The measurements of each test that passed."""

    @cached_property
    def bench(self) -> Bench:
        """The device is opened when this is first used."""
        settings = self.settings
        if self.parent:
            OP_COMPILES.after_each = self.parent.alive
        return Bench(
            self.device,
            CompileWatch(settings.root),
            settings.root,
            self.progress.update,
            settings.machine,
            settings.match_env,
            settings.max_time,
            stacks=settings.with_stack,
            telemetry=settings.telemetry and (self.judges or bool(settings.against)),
            mode=settings.mode,
            core_mhz=settings.core_mhz,
            ranks=self.ranks,
            alone=self.alone,
            thresholds=settings.thresholds,
        )

    def has_room(self) -> bool:
        """Whether one more process like this one fits."""
        return self.device.has_room() and Cpu().has_room()

    def others_can_measure(self) -> bool:
        """Whether another process may measure while this one exists."""
        shareable = self.device.shareable and self.ranks is None
        return shareable and self.settings.runs != 1 and self.has_room()

    def deadline_ns(self, share: float = 1.0) -> float:
        """When confirming must end, if it goes on from now for this share of the time allowed."""
        allowed_s = self.settings.confirm_time
        return (
            math.inf
            if allowed_s is None
            else REAL_NS() + share * allowed_s * 1e9 - self.confirming_ns
        )

    def packages(self) -> dict[str, str]:
        """The versions of what the tests have imported so far."""
        return packages.imported(self.settings.root, self.modules_of_pytest)

    def with_its_code(self, baseline: Baseline) -> Baseline:
        """Add to a new baseline what it takes to find its code again."""
        commit, dirty = self.checked_out
        code = BaselineCode(dirty, sources_digest(baseline, self.settings.root), self.packages())
        return replace(baseline, commit=commit, code=code)

    @cached_property
    def checked_out(self) -> tuple[str | None, bool]:
        """The commit, and whether tracked files differed from it when this was first asked."""
        root = self.settings.root
        if self.known_commit:
            return self.known_commit, True
        return git.commit_of(root), git.is_dirty(root, self.settings.baseline_dir)
