"""What all measurements of one process share. Importing this imports torch."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..baselines.orphans import Collected, is_orphan
from ..baselines.store import Store
from ..devices import Cpu, Device
from ..measure.collectors.compile import CompileWatch
from ..measure.collectors.op_compiles import OP_COMPILES
from ..measure.instruments import Instruments
from ..measure.ranks import Ranks
from ..system.git import head_commit
from ..system.paths import shown
from ..text.errors import InputError
from ..workers.helpers import Helpers
from ..workers.parent import Parent
from .earlier import Earlier
from .progress import Progress
from .settings import Settings


@dataclass
class Session:
    """The defaults suit a script: one process, with nobody to ask and nobody to wait for."""

    settings: Settings
    device: Device
    store: Store
    scratch: Callable[[], Path]
    """A folder that lasts as long as the session, made on first use."""
    progress: Progress = field(default_factory=Progress)
    earlier: Earlier = field(default_factory=Earlier)
    helpers: Callable[[], Helpers] | None = None
    ranks: Ranks | None = None
    alone: Callable[[], AbstractContextManager[None]] = nullcontext
    """Keeps other workers off this host's CPUs."""
    is_extra: bool = False
    """Whether this process only measures for another."""
    parent: Parent | None = None
    known_commit: str | None = None
    """For a worker that has no repository of its own."""
    folders_used: set[str] = field(default_factory=set)
    """Only the baselines of a configuration in use can be called orphans."""
    names: dict[str, set[str | None]] = field(default_factory=dict)
    """The measurements of each test that passed."""

    @cached_property
    def instruments(self) -> Instruments:
        """The device is opened on their first use."""
        settings = self.settings
        if self.parent:
            OP_COMPILES.after_each = self.parent.alive
        return Instruments(
            self.device,
            CompileWatch(settings.root),
            settings.root,
            self.progress.update,
            settings.machine,
            settings.match_env,
            settings.max_time,
            stacks=settings.with_stack,
            telemetry=settings.telemetry and (not self.is_extra or bool(settings.against)),
            work_only=settings.work_only,
            own_cache=settings.compile_cache == "fresh",
            core_mhz=settings.core_mhz,
            ranks=self.ranks,
            alone=self.alone,
        )

    @cached_property
    def commit(self) -> str | None:
        """What is checked out."""
        return self.known_commit or head_commit(self.settings.root)

    def has_room(self) -> bool:
        """Whether one more process like this one fits."""
        return self.device.has_room() and Cpu().has_room()

    def can_ask_helpers(self) -> bool:
        """Whether another process may measure beside this one."""
        shareable = self.device.shareable and self.ranks is None
        return self.helpers is not None and shareable and self.settings.runs != 1

    def orphans(self, collected: Collected, start: Path) -> Iterator[str]:
        """A note for each baseline that no test uses. Paths are shown from `start`."""
        for path in self.store.files() if self.folders_used else ():
            if path.relative_to(self.store.root).parts[0] not in self.folders_used:
                continue
            with suppress(InputError):
                baseline = self.store.read(path)
                unmeasured = baseline.name not in self.names.get(baseline.test, {baseline.name})
                if unmeasured or is_orphan(baseline.test, self.settings.root, collected):
                    what = baseline.test + (f" ({baseline.name})" if baseline.name else "")
                    file = shown(path, start)
                    remedy = "delete it" if unmeasured else "spyre-perf baselines prune removes it"
                    yield f"orphaned baseline of {what}, which is gone: {file}; {remedy}"
