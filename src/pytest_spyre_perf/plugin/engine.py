"""Building the engine's session from what pytest knows. Importing this imports torch."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest

from .. import devices
from ..baselines.store import Store
from ..measure.ranks import Ranks
from ..session.against import AgainstRevision
from ..session.earlier import Earlier
from ..session.measurements import Measurements
from ..session.session import Session
from ..session.stored import AgainstStored
from ..session.unjudged import Disabled, Unjudged
from ..workers.helpers import Helpers
from ..workers.host_lock import HostLock
from ..workers.protocol import Assignment
from . import marker
from .collection import Collection, is_performance_test
from .startup import Startup


class Engine:
    """Raises InputError where the device cannot be had."""

    def __init__(self, startup: Startup, collection: Collection) -> None:
        self._startup, self._collection = startup, collection
        self._item: pytest.Item | None = None
        settings, sent = startup.settings, startup.workerinput
        self._card = startup.parent.assignment.card if startup.parent else None
        device = devices.select(settings.device, self._card)
        if startup.slot:
            self._card = startup.slot.card(device.kind, device.label, device.count())
        elif startup.rank is not None and device.shareable and device.count() > 1:
            self._card = int(os.environ.get("LOCAL_RANK", 0)) % device.count()
        startup.choose_compile_cache()
        self.device = devices.select(device.kind, self._card)
        self.lock = self._host_lock() if device.kind == "cpu" else None
        self.session = Session(
            replace(settings, compile_cache=startup.compile_cache),
            self.device,
            Store(settings.baseline_dir, sent.get("baselines")),
            lambda: startup.scratch,
            startup.progress,
            startup.earlier or Earlier(),
            helpers=self._wait_for_helpers,
            ranks=None if startup.rank is None else Ranks(settings.run_timeout),
            alone=self._alone,
            is_extra=startup.is_extra,
            parent=startup.parent,
            known_commit=sent.get("commit"),
        )

    def begin(self, item: pytest.Item) -> Measurements:
        """Before the test's fixtures are set up."""
        self._item, settings = item, self.session.settings
        self.session.instruments.watch.begin_test(keep_compiled=settings.keep_compiled)
        kind: type[Measurements] = AgainstRevision if settings.against else AgainstStored
        if self.session.is_extra or settings.disable:
            kind = Unjudged if self.session.is_extra else Disabled
        return kind(self.session, self._collection.identify(item), marker.budgets(item))

    def orphans(self) -> list[str]:
        """Notes on baselines that no test uses."""
        tree = {parent: set(names) for parent, names in self._collection.tree().items()}
        return list(self.session.orphans(tree, self._startup.config.invocation_params.dir))

    def _wait_for_helpers(self) -> Helpers:
        self._cancel_timeout()
        return self._helpers

    @cached_property
    def _helpers(self) -> Helpers:
        """They collect only the files that hold this run's performance tests."""
        assert self._item is not None
        items = [*filter(is_performance_test, self._item.session.items), self._item]
        files = dict.fromkeys(self._collection.identify(each).partition("::")[0] for each in items)
        root = str(self.session.settings.root)
        assignment = Assignment(root, on_demand=True, files=list(files), card=self._card)
        helpers = Helpers(self._startup.invocation(), assignment)
        self._startup.cleanup.push(lambda kind, *_: helpers.close(politely=kind is None))
        return helpers

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self.session.parent:
            self.session.parent.before_timing()
        if self.lock is None:
            yield
            return
        self.session.progress.update("waiting for the other workers")
        with self.lock.alone():
            yield

    def _cancel_timeout(self) -> None:
        """pytest-timeout limits the test's own work, not its wait for other processes."""
        if self._item and hasattr(self._item.config.hook, "pytest_timeout_cancel_timer"):
            self._item.config.hook.pytest_timeout_cancel_timer(item=self._item)

    def _host_lock(self) -> HostLock | None:
        run = getattr(self._startup.config, "workerinput", {}).get("testrunuid")
        if not run:
            return None
        stem = Path(tempfile.gettempdir(), f"spyre-perf-{run}")
        lock = HostLock(stem, self._startup.settings.run_timeout, self._cancel_timeout)
        self._startup.cleanup.callback(lock.close)
        return lock
