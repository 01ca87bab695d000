"""This module holds back the reports of a test whose verdict is open, until it is confirmed.

Confirming runs the test in other processes, which may enter its fixtures only once this process has
closed them. For a session's fixtures, that is after the last test.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pytest

from .pytest_private import make_current_in_xdist

if TYPE_CHECKING:
    from .delivery import Delivery


class HeldTest:
    """This stands in for pytest's hooks during one test, and passes on all but the reports held."""

    def __init__(self, item: pytest.Item) -> None:
        self.item, self._hooks = item, item.ihook
        self.delivery: Delivery | None = None
        """The runner sets `delivery` when the verdict turns out to be open."""
        self._reports: list[pytest.TestReport] = []
        self._process = os.getpid()

    @property
    def is_possible(self) -> bool:
        """Say whether reports can be held. They would be lost in a fork of pytest-forked."""
        return os.getpid() == self._process

    @contextmanager
    def intercepting(self) -> Iterator[None]:
        """Receive the test's hook calls meanwhile, whichever plugin runs the test."""
        session, item = self.item.session, self.item
        usual = session.gethookproxy
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(session, "gethookproxy", lambda p: self if p == item.path else usual(p))
            yield

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Hold back the reports of the call and the teardown, once the verdict is open."""
        if str(report.outcome) == "rerun":
            self.delivery, self._reports = None, []
        if self.delivery:
            self._reports.append(report)
        else:
            self._hooks.pytest_runtest_logreport(report=report)

    def pytest_runtest_logfinish(self, **where: Any) -> None:
        """Say that the test has finished, unless it is held."""
        if not self.delivery:
            self._hooks.pytest_runtest_logfinish(**where)

    def release(self) -> None:
        """Judge the test and report it. A new report of the call lets `xfail` see the verdict."""
        item, hooks, delivery = self.item, self._hooks, self.delivery
        assert delivery is not None
        make_current_in_xdist(item)
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self._reports:
            if report.when == "call" and type(report) is pytest.TestReport:
                call = pytest.CallInfo.from_call(delivery.deliver, "call")
                call.start, call.stop, call.duration = report.start, report.stop, report.duration
                report = self._report_of(call)
            report.user_properties = list(item.user_properties)
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def _report_of(self, call: pytest.CallInfo[None]) -> pytest.TestReport:
        """Make the call's report, even if another plugin looks for fixtures that are gone."""
        with pytest.MonkeyPatch.context() as patch, suppress(LookupError, AttributeError):
            patch.setattr(self.item, "funcargs", {}, raising=False)
            report: pytest.TestReport = self._hooks.pytest_runtest_makereport(
                item=self.item, call=call
            )
            return report
        report = pytest.TestReport.from_item_and_call(self.item, call)
        assert self.delivery is not None
        self.delivery.annotate(report)
        return report
