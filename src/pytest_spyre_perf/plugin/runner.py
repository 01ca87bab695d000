"""The hooks around each test, in whichever process runs it."""

from collections.abc import Generator
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import pytest

from ..text.errors import InputError
from .attributes import USAGE
from .collection import Collection, is_performance_test
from .pytest_private import unittest_failure
from .startup import Startup

if TYPE_CHECKING:
    from ..session.measurements import Measurements
    from .delivery import Delivery
    from .engine import Engine


class Runner:
    """Does nothing for a test that measures nothing."""

    def __init__(self, startup: Startup) -> None:
        self._startup = startup
        self.collection = Collection(startup)
        self._running: dict[pytest.Item, Delivery] = {}
        self._usage: str | None = None
        self.started: Engine | None = None
        """The engine, if anything needed it."""

    # Not a property: pytest 8 reads every attribute of a plugin when it is registered.
    def engine(self) -> "Engine":
        """Imports torch. Raises InputError where the device cannot be had."""
        from .engine import Engine

        self.started = self.started or Engine(self._startup, self.collection)
        return self.started

    def measurements(self, item: pytest.Item) -> "Measurements":
        """Those of the test that is running."""
        from .delivery import Delivery

        if item not in self._running:
            self._running[item] = Delivery(self._startup, item, self.engine().begin(item))
        return self._running[item].measurements

    def orphans(self) -> list[str]:
        """Notes on baselines that no test uses."""
        return self.started.orphans() if self.started else []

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
        lock = self.started and self.started.lock
        with lock.shared() if lock else nullcontext():
            return (yield)

    def pytest_runtest_logfinish(self) -> None:
        while self._running:
            self._running.popitem()[1].measurements.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self.pytest_runtest_logfinish()  # A rerun starts afresh.
        if item.get_closest_marker("requires_spyre"):
            from ..devices import Spyre

            if not Spyre(None).count():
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
            if (delivery := self._running.get(item)) and not isinstance(
                error, pytest.exit.Exception
            ):
                delivery.conclude(error)
            raise
        if delivery := self._running.get(item):
            delivery.conclude(unittest_failure(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._usage and is_performance_test(item):
            setattr(report, USAGE, self._usage)
        if delivery := self._running.get(item):
            if call.when == "setup" and call.excinfo:
                with suppress(AssertionError):
                    delivery.conclude(call.excinfo.value)
                report.user_properties = list(item.user_properties)
            delivery.annotate(report)
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        output: Any = getattr(session.config, "workeroutput", None)
        if output is not None:
            output["spyre_perf_orphans"] = self.orphans()


RUNNER = pytest.StashKey[Runner]()
