"""These hooks run in an extra process, which measures for its parent and writes nothing."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from ..text.errors import InputError
from ..text.privacy import first_line, quotable
from ..workers import protocol as say
from ..workers.parent import Parent
from .attributes import PAYLOAD
from .collection import is_performance_test
from .parameters import hidden_values
from .pytest_private import tear_down_for
from .runner import Runner
from .startup import Startup

# These options of pytest and common plugins write files, wait for a person or stop early.
_NEUTRAL: dict[str, object] = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "log_file", "allure_report_dir")),
    **dict.fromkeys(("pastebin", "benchmark_save", "benchmark_json", "benchmark_autosave")),
    **dict.fromkeys(("usepdb", "trace", "json_report", "cacheclear", "collectonly"), False),
    "cov_source": [],
    "maxfail": 0,
    "continue_on_collection_errors": True,
}


def neutralise(option: Namespace, assignment: say.Assignment) -> None:
    """Keep the parent's selection of tests, and none of its side effects."""
    changes = _NEUTRAL | {"basetemp": str(Path(assignment.scratch, "tmp"))}
    if assignment.on_demand:
        changes |= {"numprocesses": 0, "tx": [], "dist": "no", "distload": False}
    if assignment.files is not None:
        changes |= {"lf": False, "stepwise": False, "pyargs": False}
        changes |= {"keyword": "", "markexpr": "", "deselect": None}  # The parent has selected.
    vars(option).update({name: value for name, value in changes.items() if name in option})


class ExtraProcess:
    """These hooks report to the parent, and take the place of the controller's."""

    def __init__(self, startup: Startup, parent: Parent, runner: Runner) -> None:
        self._startup, self._parent, self._runner = startup, parent, runner
        self._send = parent.channel.send
        self._ids: dict[str, str] = {}
        self._items: dict[str, pytest.Item] = {}
        self._outcomes: dict[str, say.TestOutcome] = {}
        self._running: str | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config, assignment = session.config, self._parent.assignment
        if hasattr(config, "cache"):  # --lf and --sw must see what the parent's run leaves.
            self._startup.patch.setattr(type(config.cache), "set", lambda *_: None)
        if assignment.files is not None:
            config.args = [str(Path(assignment.root, file)) for file in assignment.files]

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True  # Waiting for a turn is no hang, and the parent keeps its own time.

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        return True if self._parent.assignment.files == [] else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        collection = self._runner.collection
        items = {collection.identify(item): item for item in session.items}
        self._ids = {item.nodeid: test for test, item in items.items()}
        self._items = {item.nodeid: item for item in session.items}
        if not self._parent.assignment.on_demand:
            return None
        self._audit()
        engine = self._runner.started
        self._send(
            say.Collected(
                [test for test, item in items.items() if is_performance_test(item)],
                collection.tree(),
                collection.errors(),
                shareable=engine is None or engine.device.shareable,
            )
        )
        while isinstance(order := self._parent.channel.receive(), say.RunTest):
            if item := items.get(order.test):
                self._run(item, order)
            else:
                self._send(say.TestOutcome(order.test, "missing"))
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running = self._ids.get(nodeid, nodeid)
        self._send(say.Started(self._running, in_setup=True))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self._ids.get(report.nodeid, report.nodeid)
        if str(report.outcome) == "rerun":
            self._outcomes.pop(report.nodeid, None)
            return
        if report.when == "teardown" and report.nodeid not in self._outcomes:
            return  # This teardown belongs to an attempt that is run again.
        if report.when == "setup":
            self._outcomes[report.nodeid] = say.TestOutcome(test, "passed")
            self._send(say.Started(test, in_setup=False))
        outcome = self._outcomes.get(report.nodeid, say.TestOutcome(test, "passed"))
        if payload := vars(report).pop(PAYLOAD, None):
            found = msgspec.json.decode(payload, type=say.TestOutcome)
            outcome = replace(found, status=outcome.status, detail=outcome.detail)
        if not report.passed and outcome.status == "passed":
            outcome = replace(outcome, status="skipped")
            if not report.skipped:
                crash = getattr(report.longrepr, "reprcrash", None)
                secrets = hidden_values(self._items.get(report.nodeid))
                said = quotable(crash.message if crash else report.longreprtext, secrets)
                outcome = replace(outcome, status="failed", detail=first_line(said, 300))
        self._outcomes[report.nodeid] = outcome
        if report.when not in ("setup", "call", "teardown"):  # A worker of this process crashed.
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._running = None
        if not self._parent.assignment.on_demand and (outcome := self._outcomes.pop(nodeid, None)):
            self._send(outcome)

    def pytest_keyboard_interrupt(self) -> None:
        if self._running:
            self._send(say.TestOutcome(self._running, "interrupted"))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus != pytest.ExitCode.INTERNAL_ERROR:
            self._send(say.Done())

    def _run(self, item: pytest.Item, order: say.RunTest) -> None:
        self._parent.in_turns = order.in_turns
        for node in item.listchain() if self._parent.assignment.ignore_skips else ():
            node.own_markers[:] = [m for m in node.own_markers if m.name not in ("skip", "skipif")]
        # Which test comes next is not known, so wider fixtures stay until one needs others.
        tear_down_for(item.session, item)
        parent: Any = item.parent
        item.ihook.pytest_runtest_protocol(item=item, nextitem=parent)
        self._audit()
        self._send(self._outcomes.pop(item.nodeid))

    def _audit(self) -> None:
        """In a base revision, check where the modules really came from."""
        for finder in sys.meta_path:
            if type(finder).__name__ == "Redirect" and (reason := finder.refusal()):  # type: ignore[attr-defined]
                self._send(say.Refusal(reason))
                raise InputError(reason)
