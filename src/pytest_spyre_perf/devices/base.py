"""This module says what measuring needs from a device."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch.profiler import ProfilerActivity


class Device(Protocol):
    """Only `open`, and what follows it, may take a card."""

    kind: str
    label: str
    """`label` is the device's name in reports."""
    shareable: bool
    """`shareable` says whether two processes can use the device at the same time."""
    activity: ProfilerActivity | None
    """`activity` is what the profiler records besides the CPU."""
    synchronize: Callable[[], None] | None
    """`synchronize` waits until the device is idle. It is None where calls return with their
    work done."""

    def count(self) -> int:
        """Return how many devices of this kind are present."""

    def open(self) -> torch.device:
        """Make this the current device of its kind."""

    def has_room(self) -> bool:
        """Say whether a second process as large as this one fits in its memory."""

    def hardware(self) -> dict[str, str]:
        """Return the device's model, where it can be told."""

    def settings(self) -> dict[str, str]:
        """Return the user's settings that change compiled code. A default is left out."""

    def shown(self) -> dict[str, str]:
        """Return the versions of drivers and the card's address."""

    def warnings(self) -> list[str]:
        """Return the settings that spoil timings, each with its remedy."""

    def unfit(self) -> str | None:
        """Say why timings on it mean nothing, if so."""

    def fault(self) -> str | None:
        """Say why it no longer works, if so. A fault can come after the call that caused it."""
