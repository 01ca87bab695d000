"""The one process that writes: baselines as their tests finish, and the reports at the end."""

from typing import TYPE_CHECKING, Any

import pytest

from .launch import Launch
from .runner import PARCEL, USAGE, Runner

if TYPE_CHECKING:
    from .ledger import Ledger


class Controller:
    """Silent in a run that has no performance test and asks for nothing."""

    def __init__(self, launch: Launch, runner: Runner) -> None:
        self._launch, self._runner = launch, runner
        self._ledger: Ledger | None = None
        self._orphans: list[str] = []
        self._usage: str | None = None
        self._lines: list[str] = []

    def _open_ledger(self) -> "Ledger":
        from .ledger import Ledger

        self._ledger = self._ledger or Ledger(self._launch)
        return self._ledger

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if usage := getattr(report, USAGE, None):
            self._usage = usage
            if workers := self._launch.config.pluginmanager.getplugin("dsession"):
                workers.shouldstop = "usage error"
        parcel = vars(report).pop(PARCEL, None)  # pytest keeps every report to the end.
        if parcel or self._ledger:
            self._open_ledger().enter(report, parcel)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._orphans += getattr(node, "workeroutput", {}).get("spyre_perf_orphans", [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        settings = self._launch.settings
        if self._usage:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        reports = settings.json or settings.markdown or settings.html
        asked = reports or settings.baseline_update or settings.against
        if self._ledger is None and (not asked or session.config.option.collectonly):
            return
        orphans = [*self._orphans, *self._runner.orphans()]
        ledger = self._open_ledger()
        self._lines, session.exitstatus = ledger.close(orphans, int(session.exitstatus))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._usage:
            terminalreporter.write_line(f"ERROR: {self._usage}", red=True)
        elif self._lines:
            terminalreporter.section("spyre-perf")
            for line in self._lines:
                terminalreporter.write_line(line)
