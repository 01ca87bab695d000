"""These hooks run in the one process that writes baselines, history and reports."""

from typing import TYPE_CHECKING, Any

import pytest

from .attributes import PAYLOAD, USAGE
from .runner import Runner
from .startup import Startup

if TYPE_CHECKING:
    from .run_results import RunResults


class Controller:
    """The controller stays silent in a run that has no performance test and asks for nothing."""

    def __init__(self, startup: Startup, runner: Runner) -> None:
        self._startup, self._runner = startup, runner
        self._results: RunResults | None = None
        self._orphans: list[str] = []
        self._usage: str | None = None
        self._lines: list[str] = []

    def _open_results(self) -> "RunResults":
        from .run_results import RunResults

        self._results = self._results or RunResults(self._startup)
        return self._results

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if usage := getattr(report, USAGE, None):
            self._usage = usage
            if workers := self._startup.config.pluginmanager.getplugin("dsession"):
                workers.shouldstop = "usage error"
        payload = vars(report).pop(PAYLOAD, None)  # pytest keeps every report to the end.
        if payload or self._results:
            self._open_results().enter(report, payload)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._orphans += getattr(node, "workeroutput", {}).get("spyre_perf_orphans", [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        settings = self._startup.settings
        if self._usage:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        reports = settings.json or settings.markdown or settings.html or settings.benchmark_json
        asked = reports or settings.baseline_update or settings.against
        # Under xdist it is the workers that know which tests exist.
        distributed = session.config.pluginmanager.hasplugin("dsession")
        orphans = self._orphans if distributed else self._runner.orphans()
        if self._results is None and (session.config.option.collectonly or not (asked or orphans)):
            return
        results = self._open_results()
        self._lines, session.exitstatus = results.close(orphans, int(session.exitstatus))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._usage:
            terminalreporter.write_line(f"ERROR: {self._usage}", red=True)
        elif self._lines:
            terminalreporter.section("spyre-perf")
            for line in self._lines:
                terminalreporter.write_line(line)
