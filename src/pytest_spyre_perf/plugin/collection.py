"""This module finds performance tests, and checks their markers before anything is measured."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..text.errors import InputError
from ..text.privacy import quotable, without_credentials
from . import marker
from .startup import Startup


def is_performance_test(item: pytest.Item) -> bool:
    """Say whether a test takes the fixture or carries the marker itself."""
    return "spyre_profile" in getattr(item, "fixturenames", ()) or marker.is_marked(item)


class Collection:
    """These hooks also note which tests exist, which proves a baseline to be an orphan."""

    def __init__(self, startup: Startup) -> None:
        self._startup = startup
        self._children: list[tuple[pytest.Collector, list[str]]] = []
        self._errors: list[tuple[pytest.Collector, str]] = []

    def identify(self, node: Any) -> str:
        """Return a node's id from the project's root, whatever pytest's rootdir is."""
        chain = node.listchain()
        start = next(
            (i for i, each in enumerate(chain) if isinstance(each, pytest.File)), len(chain)
        )
        path = os.path.relpath(
            os.path.realpath(node.path.parent), self._startup.settings.root.resolve()
        )
        names = [Path(path, node.path.name).as_posix(), *(n.name for n in chain[start + 1 :])]
        return without_credentials("::".join(names))

    def tree(self) -> dict[str, list[str]]:
        """Return the names directly inside each module and class that was collected whole."""
        if self._startup.config.getoption("lf", False):  # --lf hides tests while collecting.
            return {}
        tree: dict[str, list[str]] = {}
        for collector, names in self._children:
            tree.setdefault(self.identify(collector), []).extend(map(without_credentials, names))
        return tree

    def errors(self) -> dict[str, str]:
        """Return why each file that failed could not be collected."""
        return {self.identify(collector): why for collector, why in self._errors}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not isinstance(collector, pytest.Module | pytest.Class):
            return report
        for node in (collector, *report.result):
            try:
                marker.own_budgets(node)
            except InputError as error:
                report = pytest.CollectReport(
                    report.nodeid, "failed", f"{node.nodeid}: {error}", []
                )
                break
        if report.failed:
            self._errors.append(
                (collector, quotable(report.longreprtext.strip().rpartition("\n")[2]))
            )
        elif report.passed and type(collector).__name__ != "DoctestModule":
            self._children.append((collector, [node.name for node in report.result]))
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        startup = self._startup
        if startup.settings.only or startup.skip is not None:
            skip = set(startup.skip or ())
            kept = {i for i in items if is_performance_test(i) and self.identify(i) not in skip}
            config.hook.pytest_deselected(items=[item for item in items if item not in kept])
            items[:] = [item for item in items if item in kept]
