"""What the performance tests of one process share. Importing this imports torch."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import pytest

from .. import devices
from ..baselines import keys
from ..baselines.orphans import is_orphan
from ..baselines.store import Store
from ..errors import InputError
from ..measure.compile_watch import CompileWatch
from ..measure.meter import Meter
from ..measure.ranks import Ranks
from ..model import Environment
from ..paths import shown
from ..runs.git import head_commit
from ..runs.helpers import Helpers
from ..runs.host_lock import HostLock
from ..runs.protocol import Plan
from .collection import Collection, is_performance_test
from .launch import Launch
from .trial import Trial


class Station:
    """The device, the instruments, the baselines and the helper processes."""

    def __init__(self, launch: Launch, collection: Collection) -> None:
        self.launch, self.collection = launch, collection
        settings = self.settings = launch.settings
        self.plan = launch.link.plan if launch.link else None
        self._card = self.plan.card if self.plan else None
        device = devices.select(settings.device, self._card)
        if launch.seat:
            self._card = launch.seat.card(device.kind, device.label, device.count())
        elif launch.rank is not None and device.shareable and device.count() > 1:
            self._card = int(os.environ.get("LOCAL_RANK", 0)) % device.count()
        launch.choose_compile_cache()
        self.store = Store(settings.baseline_dir, launch.workerinput.get("baselines"))
        self.lock = self._host_lock() if device.kind == "cpu" else None
        self.meter = Meter(
            devices.select(device.kind, self._card),
            CompileWatch(settings.root),
            settings.root,
            launch.progress.update,
            settings.machine,
            settings.match_env,
            settings.max_time,
            stacks=settings.with_stack,
            telemetry=settings.telemetry and (not launch.is_child or bool(settings.against)),
            ranks=None if launch.rank is None else Ranks(settings.run_timeout),
            alone=self.alone,
            quiet_canary_ms=(self.plan and self.plan.quiet_canary_ms) or math.inf,
        )
        self._item: pytest.Item | None = None
        self._folders: set[str] = set()
        self.names: dict[str, set[str | None]] = {}
        """The measurements of each test that passed."""

    def begin(self, item: pytest.Item) -> Trial:
        """Before the test's fixtures are set up."""
        from .sources import trial_class

        self._item = item
        self.meter.watch.begin_test(keep_compiled=self.settings.keep_compiled)
        return trial_class(self.launch)(self, item)

    @cached_property
    def commit(self) -> str | None:
        """What is checked out."""
        sent = self.launch.workerinput
        return sent["commit"] if "commit" in sent else head_commit(self.settings.root)

    @property
    def can_ask_helpers(self) -> bool:
        """Whether another process could measure beside this one."""
        device = self.meter.device
        return device.shareable and self.meter.ranks is None and self.settings.runs != 1

    @property
    def has_room(self) -> bool:
        """Whether one more process like this one fits."""
        return self.meter.device.has_room() and devices.Cpu().has_room()

    @cached_property
    def helpers(self) -> Helpers:
        """They collect only the files that hold this run's performance tests."""
        assert self._item is not None
        items = [*filter(is_performance_test, self._item.session.items), self._item]
        files = dict.fromkeys(self.collection.identify(each).partition("::")[0] for each in items)
        plan = Plan(
            str(self.settings.root),
            "",
            on_demand=True,
            files=list(files),
            card=self._card,
        )
        helpers = Helpers(self.launch.invocation(), plan)
        self.launch.cleanup.push(lambda kind, *_: helpers.close(politely=kind is None))
        return helpers

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep the other workers of this host waiting."""
        if self.lock is None:
            yield
            return
        self.launch.progress.update("waiting for the other workers")
        with self.lock.alone():
            yield

    def stop_the_clock(self) -> None:
        """pytest-timeout limits the test's own work, not its wait for other processes."""
        if self._item and hasattr(self._item.config.hook, "pytest_timeout_cancel_timer"):
            self._item.config.hook.pytest_timeout_cancel_timer(item=self._item)

    def note_environment(self, environment: Environment) -> None:
        """Only baselines for a configuration in use can be called orphans."""
        self._folders.add(keys.folder(environment))

    def orphans(self) -> list[str]:
        """One note for each."""
        tree = {parent: set(names) for parent, names in self.collection.tree().items()}
        notes = []
        for path in self.store.files() if self._folders else ():
            if path.relative_to(self.store.root).parts[0] not in self._folders:
                continue
            with suppress(InputError):
                baseline = self.store.read(path)
                unmeasured = baseline.name not in self.names.get(baseline.test, {baseline.name})
                if unmeasured or is_orphan(baseline.test, self.settings.root, tree):
                    what = baseline.test + (f" ({baseline.name})" if baseline.name else "")
                    file = shown(path, self.launch.config.invocation_params.dir)
                    remedy = "delete it" if unmeasured else "spyre-perf baselines prune removes it"
                    notes.append(f"orphaned baseline of {what}, which is gone: {file}; {remedy}")
        return notes

    def _host_lock(self) -> HostLock | None:
        run = getattr(self.launch.config, "workerinput", {}).get("testrunuid")
        if not run:
            return None
        stem = Path(tempfile.gettempdir(), f"spyre-perf-{run}")
        lock = HostLock(stem, self.settings.run_timeout, self.stop_the_clock)
        self.launch.cleanup.callback(lock.close)
        return lock
