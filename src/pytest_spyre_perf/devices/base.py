"""What measuring needs from a device."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch.profiler import ProfilerActivity


class Device(Protocol):
    """Only `open`, and what follows it, may take a card."""

    kind: str
    label: str
    """How reports name it."""
    shareable: bool
    """Whether two processes can use it at the same time."""
    activity: ProfilerActivity | None
    """What the profiler records besides the CPU."""
    synchronize: Callable[[], None] | None
    """Wait until the device is idle. None where calls return with their work done."""

    def count(self) -> int:
        """How many are present."""

    def open(self) -> torch.device:
        """Make this the current device of its kind."""

    def has_room(self) -> bool:
        """Whether a second process as large as this one fits in its memory."""

    def hardware(self) -> dict[str, str]:
        """The model, where it can be told."""

    def settings(self) -> dict[str, str]:
        """What the user set that changes compiled code. A default is left out."""

    def shown(self) -> dict[str, str]:
        """Driver versions and the card's address."""

    def warnings(self) -> list[str]:
        """Settings that spoil timings, each with its remedy."""

    def unfit(self) -> str | None:
        """Why timings on it mean nothing, if so."""

    def fault(self) -> str | None:
        """Why it no longer works, if so. A fault can come after the call that caused it."""
