"""pytest-xdist: a card for each worker, and what a worker needs from its controller."""

import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

from ..errors import InputError

if TYPE_CHECKING:
    from .launch import Launch

_SEAT_VARIABLE = "SPYRE_PERF_SEAT"
_CARD_LISTS = ("SPYRE_DEVICES", "SPYRE_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Seat:
    """A worker's place among the workers of its host."""

    number: int
    workers: int
    listed_cards: int | None
    """How many Spyre cards the environment named, before this worker was narrowed to one."""

    def card(self, kind: str, label: str, present: int) -> int | None:
        """The index of this worker's card, or None for the only one that it sees."""
        listed = self.listed_cards if kind == "spyre" else None
        cards = listed or present
        if kind != "cpu" and self.workers > cards:
            raise InputError(
                f"{self.workers} xdist workers would share {cards} {label} "
                f"card{'s' if cards > 1 else ''}, and each needs its own; use -n {cards}"
            )
        return None if listed or kind == "cpu" or self.workers == 1 else self.number


def take_seat(patch: pytest.MonkeyPatch) -> Seat | None:
    """In a worker, narrow a list of Spyre cards to one, before a conftest can take the first."""
    if not (text := os.environ.pop(_SEAT_VARIABLE, None)):
        return None
    number, workers, local = map(int, text.split())
    variable = next((name for name in _CARD_LISTS if os.environ.get(name)), None)
    cards = os.environ[variable].replace(",", " ").split() if variable else []
    if len(cards) == 1 and not local:  # Whoever started this gateway chose its card.
        return Seat(0, 1, 1)
    if variable and 1 < workers <= len(cards):
        patch.setenv(variable, cards[number])
    return Seat(number, workers, len(cards) or None)


def in_worker() -> bool:
    """Whether xdist started this pytest. Its variables cannot tell: a nested one has them."""
    stack = traceback.walk_stack(None)
    return any(frame.f_globals.get("__name__") == "__channelexec__" for frame, _ in stack)


def any_remote(gateways: Iterable[str]) -> bool:
    """Whether any of these --tx specifications may lead to another host."""
    return any("popen" not in spec.rpartition("*")[2].split("//") for spec in gateways)


def spyre_installed() -> bool:
    """Whether importing torch would load a Spyre backend."""
    from importlib.metadata import entry_points

    return any("spyre" in point.value for point in entry_points(group="torch.backends"))


class Dispatcher:
    """The controller's side."""

    def __init__(self, launch: "Launch") -> None:
        self._launch = launch
        self._specs: list[Any] = []
        self._seated: dict[str, tuple[str, int]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Iterable[Any]) -> None:
        self._specs = list(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        host = _host(gateway.spec)
        taken = {number for where, number in self._seated.values() if where == host}
        number = min(set(range(len(taken) + 1)) - taken)
        self._seated[gateway.id] = host, number
        workers = max(number + 1, sum(_host(spec) == host for spec in self._specs))
        seat = f"{number} {workers} {int(bool(gateway.spec.popen))}"
        gateway.remote_exec(f"import os; os.environ[{_SEAT_VARIABLE!r}] = {seat!r}").waitclose()

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._seated.pop(node.gateway.id, None)  # A replacement takes over its card.

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        launch, spec = self._launch, node.gateway.spec
        briefing = node.workerinput["spyre_perf"] = launch.briefing()
        if not spec.popen or spec.chdir:
            from ..baselines.store import Store
            from ..paths import shown
            from ..runs.git import head_commit

            settings = launch.settings
            briefing["baselines"] = Store(settings.baseline_dir).ship()
            briefing["artifacts"] = shown(settings.artifacts, launch.config.invocation_params.dir)
            briefing["commit"] = head_commit(settings.root)


def _host(spec: Any) -> str:
    """Workers with the same answer share the same cards."""
    own = [value for name, value in spec.env.items() if name.endswith("_DEVICES")]
    return repr((spec.ssh or (spec.socket or "").rpartition(":")[0], own))
