"""This module builds the session from what pytest knows. Importing it imports torch."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from .. import devices
from ..baselines.store import Store
from ..cardless.loading import SUBSTITUTION
from ..measure.ranks import Ranks
from ..session.confirming import Confirmation
from ..session.earlier import Earlier
from ..session.measurements import Measurements
from ..session.session import Session
from ..session.stored import Dossier
from ..torch_private.hollow import nothing_computed
from ..workers.host_lock import HostLock
from . import marker
from .collection import Collection
from .startup import Startup


class Engine:
    """The engine holds this process's device and session. It raises InputError with no device."""

    def __init__(self, startup: Startup, collection: Collection) -> None:
        self._startup, self._collection = startup, collection
        self._item: pytest.Item | None = None
        self._began = False
        settings, sent = startup.settings, startup.workerinput
        self._card = startup.parent.assignment.card if startup.parent else None
        device = devices.select(settings.device, self._card)
        if startup.slot and not SUBSTITUTION.active:
            self._card = startup.slot.card(device.kind, device.label, device.count())
        elif startup.rank is not None and device.shareable and device.count() > 1:
            self._card = int(os.environ.get("LOCAL_RANK", 0)) % device.count()
        if device.kind == "spyre":
            # Spyre's cached binaries do not say which tools built them, so each run starts anew.
            startup.patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(startup.scratch / "cache"))
        self.device = devices.select(device.kind, self._card)
        timed_on_host = device.kind == "cpu" and settings.mode == "timed"
        self._cpus = self._host_lock("cpus", settings.run_timeout) if timed_on_host else None
        self._fixtures = self._host_lock("fixtures", -1) if settings.mode == "timed" else None
        if self._fixtures:
            self._fixtures.share()
        self.session = Session(
            settings,
            self.device,
            Store(settings.baseline_dir, sent.get("baselines")),
            lambda: startup.scratch,
            startup.progress,
            startup.earlier or Earlier(),
            ranks=None if startup.rank is None else Ranks(settings.run_timeout),
            alone=self._alone,
            judges=not startup.is_extra,
            parent=startup.parent,
            known_commit=sent.get("commit"),
            modules_of_pytest=startup.modules_of_pytest,
        )
        if settings.baseline_update and not startup.is_extra:
            _ = self.session.checked_out  # An open fixture may have moved a tracked file aside.

    def begin(self, item: pytest.Item) -> Measurements:
        """Begin a performance test, before its fixtures are set up."""
        # What was compiled before the first test may have come from a cache.
        keep = self.session.settings.keep_compiled and self._began
        self._item, self._began = item, True
        self.session.bench.watch.begin_test(keep_compiled=keep)
        return Measurements(self.session, self._collection.identify(item), marker.budgets(item))

    @contextmanager
    def around_test(self) -> Iterator[None]:
        """Wrap any test and its fixtures, whether it measures anything or not."""
        settings = self.session.settings
        with ExitStack() as stack:
            if self._cpus:  # A worker that is timing can then keep the others out.
                self._cpus.share()
                stack.callback(self._cpus.release)
            if settings.compile_only:
                stack.enter_context(nothing_computed())
            if not settings.keep_compiled:
                stack.callback(self.session.bench.watch.end_test)
            yield

    def confirm(self, dossiers: Sequence[Dossier]) -> None:
        """Confirm open verdicts, once the fixtures of this and all other workers are closed."""
        self._item = None
        if self._fixtures:
            self._fixtures.release()
        if not dossiers:
            return
        with self.session.progress.during("confirming"):
            self.session.progress.update("waiting for the other workers")
            with self._fixtures.alone() if self._fixtures else nullcontext():
                # Workers confirm one after another, so each gets its share of the time allowed.
                workers = self._startup.slot.workers if self._startup.slot else 1
                invocation = replace(
                    self._startup.invocation(), deadline_ns=self.session.deadline_ns(1 / workers)
                )
                Confirmation(self.session, invocation, self._card).run(dossiers)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self._cpus is None:
            yield
            return
        self.session.progress.update("waiting for the other workers")
        try:
            with self._cpus.alone():
                yield
        finally:
            self._cpus.share()

    def _cancel_timeout(self) -> None:
        """Stop pytest-timeout's timer, which must not count the wait for other workers."""
        if self._item and hasattr(self._item.config.hook, "pytest_timeout_cancel_timer"):
            self._item.config.hook.pytest_timeout_cancel_timer(item=self._item)

    def _host_lock(self, name: str, patience_s: float) -> HostLock | None:
        config = self._startup.config
        if not (run := getattr(config, "workerinput", {}).get("testrunuid")):
            return None
        # xdist gives each local worker a folder inside one that pytest cleans up.
        own = config.getoption("basetemp", None)
        folder = Path(own).parent if own and Path(own).parent.is_dir() else tempfile.gettempdir()
        path = Path(folder, f"spyre-perf-{run}.{name}")
        lock = HostLock(path, patience_s, self._cancel_timeout)
        self._startup.cleanup.callback(lock.close)
        return lock
