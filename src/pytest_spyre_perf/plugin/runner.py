"""These hooks go around each test, in whichever process runs it."""

from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from ..text.errors import InputError
from .attributes import USAGE
from .collection import Collection, is_performance_test
from .holding import HeldTest
from .pytest_private import tear_down_for, unittest_failure
from .startup import Startup

if TYPE_CHECKING:
    from ..session.measurements import Measurements
    from .delivery import Delivery
    from .engine import Engine


class Runner:
    """The runner begins and ends each performance test, and leaves other tests alone."""

    def __init__(self, startup: Startup) -> None:
        self._startup = startup
        self.collection = Collection(startup)
        self._running: dict[pytest.Item, Delivery] = {}
        self._held: list[HeldTest] = []
        self._current: HeldTest | None = None
        self._usage: str | None = None
        self.started: Engine | None = None
        """`started` is the engine, once anything has needed it."""

    # This is no property, because pytest 8 reads every attribute of a plugin that it registers.
    def engine(self) -> "Engine":
        """Return the engine, which imports torch. Raise InputError if the device is absent."""
        from .engine import Engine

        self.started = self.started or Engine(self._startup, self.collection)
        return self.started

    def measurements(self, item: pytest.Item) -> "Measurements":
        """Return the measurements of the test that is running, beginning them if need be."""
        from .delivery import Delivery

        if item not in self._running:
            measurements = self.engine().begin(item)
            measurements.can_wait = self._current is not None and self._current.is_possible
            self._running[item] = Delivery(self._startup, item, measurements)
        return self._running[item].measurements

    def orphans(self) -> list[str]:
        """Return notes on the baselines that no test uses."""
        settings, engine = self._startup.settings, self.started
        if self._startup.is_extra or settings.against or not settings.baseline_dir.is_dir():
            return []
        from ..baselines import orphans
        from ..baselines.store import Store

        store, tree = Store(settings.baseline_dir), self.collection.tree()
        folders, names = (engine.session.folders_used, engine.session.names) if engine else ((), {})
        return list(orphans.notes(store, folders, settings.root, tree, names))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly or not any(map(is_performance_test, session.items)):
            return
        try:
            self.engine()
        except InputError as error:
            if not self._startup.slot:
                raise pytest.UsageError(str(error)) from None
            self._usage = str(error)  # A worker that raised here would look like a crash.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with ExitStack() as stack:
            if self.started:
                stack.enter_context(self.started.around_test())
            # A test can ask for the fixture on the fly, so in a project with a gate any may.
            settings = self._startup.settings
            gated = self.started or settings.baseline_update or settings.baseline_dir.is_dir()
            held = self._current = HeldTest(item) if gated else None
            if held:
                stack.enter_context(held.intercepting())
            result = yield
        if held and held.delivery:
            self._running.pop(item, None)
            self._held.append(held)
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            result = yield
        # An orderly stop, as with -x, still confirms.
        except (session.Failed, session.Interrupted):
            self._release_held(session)
            raise
        self._release_held(session)
        return result

    def _release_held(self, session: pytest.Session) -> None:
        deliveries = [held.delivery for held in self._held if held.delivery]
        if deliveries:
            tear_down_for(session, None)
        if self.started:
            self.started.confirm([each.measurements.dossier for each in deliveries])
        for held, delivery in zip(self._held, deliveries, strict=True):
            self._running[held.item] = delivery
            held.release()

    def pytest_runtest_logfinish(self) -> None:
        while self._running:
            self._running.popitem()[1].measurements.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self.pytest_runtest_logfinish()  # A rerun starts afresh.
        if item.get_closest_marker("requires_spyre"):
            from ..devices import has_spyre

            if not has_spyre():
                item.add_marker(pytest.mark.skip(reason="requires a Spyre card"))
        if is_performance_test(item):
            if self._usage:
                pytest.fail(self._usage, pytrace=False)
            self.measurements(item)
            self._running[item].refuse_after_crash(in_setup=True)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if delivery := self._running.get(item):
            delivery.refuse_after_crash(in_setup=False)
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            delivery = self._running.get(item)
            if not (delivery and delivery.only_notes(error)):
                if delivery and not isinstance(error, pytest.exit.Exception):
                    delivery.conclude(error)
                raise
        if delivery := self._running.get(item):
            failure = unittest_failure(item)
            if delivery.conclude(failure) and self._current:
                self._current.delivery = delivery

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._usage and is_performance_test(item):
            setattr(report, USAGE, self._usage)
        if delivery := self._running.get(item):
            if call.when == "setup" and call.excinfo:
                delivery.conclude(call.excinfo.value)
                report.user_properties = list(item.user_properties)
            delivery.annotate(report)
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        output: Any = getattr(session.config, "workeroutput", None)
        if output is not None:
            output["spyre_perf_orphans"] = self.orphans()


RUNNER = pytest.StashKey[Runner]()
