"""This module holds every private name of pytest that is used. A test fails if one moves."""

from typing import Any

import pytest


def ini_value(config: pytest.Config, key: str) -> object:
    """Return an ini value as written, since pytest 9 refuses TOML's 0.05 or true for a text key."""
    written = getattr(config, "_inicfg", {})
    return written[key].value if key in written else config.getini(key)


def unittest_failure(item: pytest.Item) -> BaseException | None:
    """Return the failure that a unittest case keeps to itself until its report is made."""
    failures = getattr(item, "_excinfo", None)
    return failures[0].value if failures else None


def tear_down_for(session: pytest.Session, item: pytest.Item | None) -> None:
    """End the wider fixtures that `item` does not share with the test before it, or all of them."""
    session._setupstate.teardown_exact(item)


def show_only_message(report: pytest.TestReport, message: str) -> None:
    """Show a verdict at the test's own line, without the frames of pytest above it."""
    traceback: Any = getattr(report.longrepr, "reprtraceback", None)
    entries = getattr(traceback, "reprentries", [])
    for entry in entries[-1:]:
        traceback.extraline = None
        entry.lines = [f"E   {line}".rstrip() for line in message.splitlines()]
        entry.reprfileloc = entry.reprfuncargs = entry.reprlocals = None
    del entries[:-1]
    if crash := getattr(report.longrepr, "reprcrash", None):
        crash.path, crash.lineno = report.location[0], (report.location[1] or 0) + 1


def make_current_in_xdist(item: pytest.Item) -> None:
    """Let an xdist worker send this test's reports, by making it the test that is running."""
    for plugin in item.config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "WorkerInteractor":
            vars(plugin)["item_index"] = item.session.items.index(item)
