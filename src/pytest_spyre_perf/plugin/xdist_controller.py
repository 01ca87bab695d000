"""These hooks run in pytest-xdist's controller."""

from collections.abc import Iterable
from typing import Any

import pytest

from .startup import Startup
from .xdist import SLOT_VARIABLE


class XdistController:
    """The controller gives each worker a slot, and sends it what it needs to know."""

    def __init__(self, startup: Startup) -> None:
        self._startup = startup
        self._specs: list[Any] = []
        self._slots: dict[str, tuple[str, int]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Iterable[Any]) -> None:
        self._specs = list(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        host = _host(gateway.spec)
        taken = {number for where, number in self._slots.values() if where == host}
        number = min(set(range(len(taken) + 1)) - taken)
        self._slots[gateway.id] = host, number
        workers = max(number + 1, sum(_host(spec) == host for spec in self._specs))
        slot = f"{number} {workers} {int(bool(gateway.spec.popen))}"
        gateway.remote_exec(f"import os; os.environ[{SLOT_VARIABLE!r}] = {slot!r}").waitclose()

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._slots.pop(node.gateway.id, None)  # A replacement takes over its card.

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        startup, spec = self._startup, node.gateway.spec
        briefing = node.workerinput["spyre_perf"] = startup.briefing()
        if not spec.popen or spec.chdir:
            from ..baselines.store import Store
            from ..system.git import commit_of
            from ..system.paths import shown

            settings = startup.settings
            briefing["baselines"] = Store(settings.baseline_dir).ship()
            briefing["artifacts"] = shown(settings.artifacts, startup.config.invocation_params.dir)
            briefing["commit"] = commit_of(settings.root)


def _host(spec: Any) -> str:
    """Return a key that is the same for workers which share the same cards."""
    own = [value for name, value in spec.env.items() if name.endswith("_DEVICES")]
    return repr((spec.ssh or (spec.socket or "").rpartition(":")[0], own))
