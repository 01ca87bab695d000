"""pytest-xdist: telling a worker from a controller, and giving each worker a card."""

import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass

import pytest

from ..text.errors import InputError

SLOT_VARIABLE = "SPYRE_PERF_SLOT"


@dataclass(frozen=True)
class Slot:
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


def take_slot(patch: pytest.MonkeyPatch) -> Slot | None:
    """In a worker, narrow a list of Spyre cards to one, before a conftest can take the first."""
    if not (text := os.environ.pop(SLOT_VARIABLE, None)):
        return None
    number, workers, local = map(int, text.split())
    cards = os.environ.get("SPYRE_DEVICES", "").replace(",", " ").split()
    if len(cards) == 1 and not local:  # Whoever started this gateway chose its card.
        return Slot(0, 1, 1)
    if 1 < workers <= len(cards):
        patch.setenv("SPYRE_DEVICES", cards[number])
    return Slot(number, workers, len(cards) or None)


def in_worker() -> bool:
    """Whether xdist started this pytest. Its variables cannot tell: a nested one has them."""
    stack = traceback.walk_stack(None)
    return any(frame.f_globals.get("__name__") == "__channelexec__" for frame, _ in stack)


def any_remote(gateways: Iterable[str]) -> bool:
    """Whether any of these --tx specifications may lead to another host."""
    return any("popen" not in spec.rpartition("*")[2].split("//") for spec in gateways)
