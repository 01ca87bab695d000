"""The hooks around each test, in whichever process runs it."""

from collections.abc import Generator
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

import pytest

from ..errors import InputError
from .collection import Collection, is_performance_test
from .launch import Launch

if TYPE_CHECKING:
    from .station import Station
    from .trial import Trial

PARCEL = "spyre_perf_parcel"
"""The attribute of a test report that carries its results to the controller, as JSON."""

USAGE = "spyre_perf_usage"
"""The attribute that carries a worker's usage error."""


class Runner:
    """Does nothing for a test that measures nothing."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.collection = Collection(launch)
        self._trials: dict[pytest.Item, Trial] = {}
        self._usage: str | None = None
        self.started: Station | None = None
        """The station, if anything needed it."""

    # Not a property: pytest 8 reads every attribute of a plugin when it is registered.
    def station(self) -> "Station":
        """Imports torch. Raises InputError where the device cannot be had."""
        from .station import Station

        self.started = self.started or Station(self._launch, self.collection)
        return self.started

    def trial(self, item: pytest.Item) -> "Trial":
        """The measurements of the test that is running."""
        if item not in self._trials:
            self._trials[item] = self.station().begin(item)
        return self._trials[item]

    def orphans(self) -> list[str]:
        """Notes on baselines that no test uses."""
        return self.started.orphans() if self.started else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly or not any(map(is_performance_test, session.items)):
            return
        try:
            self.station()
        except InputError as error:
            if not self._launch.seat:
                raise pytest.UsageError(str(error)) from None
            self._usage = str(error)  # A worker that raised here would look like a crash.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        lock = self.started and self.started.lock
        with lock.shared() if lock else nullcontext():
            return (yield)

    def pytest_runtest_logfinish(self) -> None:
        while self._trials:
            self._trials.popitem()[1].close()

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
            self.trial(item).refuse_after_crash(in_setup=True)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if trial := self._trials.get(item):
            trial.refuse_after_crash(in_setup=False)
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            if (trial := self._trials.get(item)) and not isinstance(error, pytest.exit.Exception):
                trial.conclude(error)
            raise
        if trial := self._trials.get(item):
            # unittest keeps a failure to itself until the report is made.
            failures = getattr(item, "_excinfo", None)
            trial.conclude(failures[0].value if failures else None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._usage and is_performance_test(item):
            setattr(report, USAGE, self._usage)
        if trial := self._trials.get(item):
            if call.when == "setup" and call.excinfo:
                with suppress(AssertionError):
                    trial.conclude(call.excinfo.value)
                report.user_properties = list(item.user_properties)
            trial.annotate(report)
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        output: Any = getattr(session.config, "workeroutput", None)
        if output is not None:
            output["spyre_perf_orphans"] = self.orphans()


RUNNER = pytest.StashKey[Runner]()
