"""This module tells an xdist worker from its controller, and gives each worker a card."""

import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass

import pytest

from ..text.errors import InputError

SLOT_VARIABLE = "SPYRE_PERF_SLOT"


@dataclass(frozen=True)
class Slot:
    """A slot is a worker's place among the workers of its host."""

    number: int
    workers: int
    listed_cards: int | None
    """This is how many Spyre cards the environment named, before the worker was given one."""

    def card(self, kind: str, label: str, present: int) -> int | None:
        """Return the index of this worker's card, or None if it sees only one."""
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
    """Say whether xdist started this pytest. A nested pytest inherits the variables of one."""
    stack = traceback.walk_stack(None)
    return any(frame.f_globals.get("__name__") == "__channelexec__" for frame, _ in stack)


def any_remote(gateways: Iterable[str]) -> bool:
    """Say whether any of these --tx specifications may lead to another host."""
    return any("popen" not in spec.rpartition("*")[2].split("//") for spec in gateways)
