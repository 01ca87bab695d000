"""This module holds what all tests of one process share. Importing it imports torch."""

import math
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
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
from .baseline_code import content_in, sources_digest
from .earlier import Earlier
from .progress import Progress
from .settings import Settings


@dataclass
class Session:
    """A session serves one process. Its defaults suit a script, which has no other processes."""

    settings: Settings
    device: Device
    store: Store
    scratch: Callable[[], Path]
    """`scratch` returns a folder that lasts as long as the session, making it on first use."""
    progress: Progress = field(default_factory=Progress)
    earlier: Earlier = field(default_factory=Earlier)
    ranks: Ranks | None = None
    alone: Callable[[], AbstractContextManager[None]] = nullcontext
    """`alone` keeps the other xdist workers off the host's CPUs."""
    judges: bool = False
    """`judges` says whether verdicts are given here. A script or an extra process only measures."""
    parent: Parent | None = None
    known_commit: str | None = None
    """xdist's controller gives `known_commit` to a worker that has no repository of its own."""
    modules_of_pytest: Collection[str] = ()
    """These modules were loaded before any conftest or test."""
    confirming_ns: int = 0
    """`confirming_ns` is the time that has gone into settling open verdicts."""
    folders_used: set[str] = field(default_factory=set)
    """`folders_used` names the baseline folders of the configurations that were measured."""
    names: dict[str, set[str | None]] = field(default_factory=dict)
    """`names` holds the names of the measurements of each test that passed."""

    @cached_property
    def bench(self) -> Bench:
        """Return the bench on which workloads are measured, opening the device on first use."""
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
        """Say whether the memory would hold one more process like this one."""
        return self.device.has_room() and Cpu().has_room()

    def others_can_measure(self) -> bool:
        """Say whether another process may measure while this one exists."""
        shareable = self.device.shareable and self.ranks is None
        return shareable and self.settings.runs != 1 and self.has_room()

    def deadline_ns(self, share: float = 1.0) -> float:
        """Return when confirming must end, if it starts now with this share of the time allowed."""
        allowed_s = self.settings.confirm_time
        if allowed_s is None:
            return math.inf
        return REAL_NS() + share * allowed_s * 1e9 - self.confirming_ns

    def packages(self) -> dict[str, str]:
        """Return the versions of the packages that the tests have imported so far."""
        return packages.imported(self.settings.root, self.modules_of_pytest)

    def with_its_code(self, baseline: Baseline) -> Baseline:
        """Add to a new baseline what it takes to find its code again."""
        commit, dirty = self.checked_out
        sources = sources_digest(baseline, partial(content_in, self.settings.root))
        code = BaselineCode(dirty, sources, self.packages())
        return replace(baseline, commit=commit, code=code)

    @cached_property
    def checked_out(self) -> tuple[str | None, bool]:
        """Return the commit, and whether tracked files differed from it when first asked."""
        root = self.settings.root
        if self.known_commit:
            return self.known_commit, True
        return git.commit_of(root), git.is_dirty(root, self.settings.baseline_dir)
