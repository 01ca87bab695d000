"""Being an extra process: measuring for a parent, and writing nothing."""

import socket
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest
from msgspec.structs import replace

from ..errors import InputError
from ..runs import protocol as say
from .collection import is_performance_test
from .options import Settings
from .runner import PARCEL, Runner

if TYPE_CHECKING:
    from .launch import Launch

# Options of pytest and of common plugins that write files, wait for a person or stop early.
_NEUTRAL: dict[str, object] = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "log_file", "allure_report_dir")),
    **dict.fromkeys(("pastebin", "benchmark_save", "benchmark_json", "benchmark_autosave")),
    **dict.fromkeys(("usepdb", "trace", "json_report", "cacheclear", "collectonly"), False),
    "cov_source": [],
    "maxfail": 0,
    "continue_on_collection_errors": True,
}


class Link:
    """The connection to the parent."""

    def __init__(self, file: int, settings: Settings) -> None:
        connection = socket.socket(fileno=file)
        connection.set_inheritable(False)
        self.channel = say.Channel(connection)
        folders = str(settings.root), str(settings.baseline_dir)
        self.channel.send(say.Hello(*folders, settings.machine, settings.match_env))
        plan = self.channel.receive()
        if not isinstance(plan, say.Plan):
            raise SystemExit(0)
        self.plan = plan
        self.in_turns = False
        self.streams_mb = dict(plan.streams_mb)

    def neutralise(self, option: Namespace) -> None:
        """Keep the parent's selection of tests, and none of its side effects."""
        changes = _NEUTRAL | {"basetemp": str(Path(self.plan.scratch, "tmp"))}
        if self.plan.on_demand:
            changes |= {"numprocesses": 0, "tx": [], "dist": "no", "distload": False}
        if self.plan.files is not None:
            changes |= {"lf": False, "stepwise": False, "pyargs": False}
        vars(option).update({name: value for name, value in changes.items() if name in option})

    def turns(self, name: str | None, has_room: Callable[[], bool]) -> "Turns | None":
        """For a measurement that takes turns with the other revision's."""
        return Turns(self.channel, name, has_room()) if self.in_turns else None


@dataclass(frozen=True)
class Turns:
    """The parent grants them."""

    channel: say.Channel
    name: str | None
    has_room: bool

    def wait(self, cpu: int | None) -> tuple[bool, int | None]:
        """Hand over, and sleep until the next."""
        self.channel.send(say.Waiting(self.name, cpu, self.has_room))
        turn = self.channel.receive()
        if not isinstance(turn, say.Turn):
            pytest.exit("the parent has finished")
        return turn.granted, turn.cpu


class Child:
    """The hooks that report to the parent, in place of the controller's."""

    def __init__(self, launch: "Launch", link: Link, runner: Runner) -> None:
        self._launch, self._link, self._runner = launch, link, runner
        self._send = link.channel.send
        self._ids: dict[str, str] = {}
        self._outcomes: dict[str, say.Outcome] = {}
        self._running: str | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config, plan = session.config, self._link.plan
        if hasattr(config, "cache"):  # --lf and --sw must see what the parent's run leaves.
            self._launch.patch.setattr(type(config.cache), "set", lambda *_: None)
        if plan.files is not None:
            config.args = [str(Path(plan.root, file)) for file in plan.files]

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True  # Waiting for a turn is no hang, and the parent keeps its own time.

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        return True if self._link.plan.files == [] else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        collection = self._runner.collection
        items = {collection.identify(item): item for item in session.items}
        self._ids = {item.nodeid: test for test, item in items.items()}
        if not self._link.plan.on_demand:
            return None
        self._audit()
        station = self._runner.started
        self._send(
            say.Collected(
                [test for test, item in items.items() if is_performance_test(item)],
                collection.tree(),
                collection.errors(),
                shareable=station is None or station.meter.device.shareable,
            )
        )
        while isinstance(order := self._link.channel.receive(), say.RunTest):
            if item := items.get(order.test):
                self._run(item, order)
            else:
                self._send(say.Outcome(order.test, "missing"))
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
            return  # That of an attempt which is run again.
        if report.when == "setup":
            self._outcomes[report.nodeid] = say.Outcome(test, "passed")
            self._send(say.Started(test, in_setup=False))
        outcome = self._outcomes.get(report.nodeid, say.Outcome(test, "passed"))
        if parcel := vars(report).pop(PARCEL, None):
            found = msgspec.json.decode(parcel, type=say.Outcome)
            outcome = replace(outcome, test=found.test, measured=found.measured)
        if not report.passed and outcome.status == "passed":
            crash = getattr(report.longrepr, "reprcrash", None)
            said = crash.message if crash else report.longreprtext
            detail = "" if report.skipped else said.strip().partition("\n")[0][:300]
            outcome = replace(
                outcome, status="skipped" if report.skipped else "failed", detail=detail
            )
        self._outcomes[report.nodeid] = outcome
        if report.when not in ("setup", "call", "teardown"):  # A worker of this process crashed.
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._running = None
        if not self._link.plan.on_demand and (outcome := self._outcomes.pop(nodeid, None)):
            self._send(outcome)

    def pytest_keyboard_interrupt(self) -> None:
        if self._running:
            self._send(say.Outcome(self._running, "interrupted"))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus != pytest.ExitCode.INTERNAL_ERROR:
            self._send(say.Done())

    def _run(self, item: pytest.Item, order: say.RunTest) -> None:
        self._link.in_turns = order.in_turns
        self._link.streams_mb[order.test] = order.streams_mb
        if order.quiet_canary_ms and (station := self._runner.started):
            meter = station.meter
            meter.quiet_canary_ms = min(meter.quiet_canary_ms, order.quiet_canary_ms)
        # Which test comes next is not known, so wider fixtures stay until one needs others.
        item.session._setupstate.teardown_exact(item)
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
