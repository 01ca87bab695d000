"""This module holds what all instruments have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...devices import Device
from ...model import Reading, Run, Series
from ..sampling import TurnTaking
from ..subject import Subject


@dataclass(frozen=True)
class Order:
    """An order says what is wanted of one reading."""

    seconds: float
    """`seconds` says how long to sample."""
    folder: Path
    """`folder` is where traces and other files go."""
    parts: Sequence[str] = ()
    turns: TurnTaking | None = None
    needs_price: Callable[[Run], bool] = lambda _: True
    """`needs_price` says whether to time each step of this work. Only a new baseline and changed
    work need that."""
    counts_compile: bool = False
    """`counts_compile` says whether to count the compiler's calls, which takes a second and
    slower compile."""


class Instrument:
    """One instrument of each kind is made for each workload."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.bench = subject, subject.bench

    def read(self, reading: Reading, order: Order) -> Reading:
        """Add this instrument's record. A verdict that is open may ask for another reading."""
        raise NotImplementedError


def added(
    reading: Reading,
    figures: Mapping[str, Series] | None = None,
    notes: Iterable[str] = (),
    **fields: Any,
) -> Reading:
    """Return the reading with more figures among its timings, more notes, and these fields of
    its run."""
    run = replace(reading.run, **fields)
    timings = replace(run.timings, metrics={**run.timings.metrics, **(figures or {})})
    return replace(reading, run=replace(run, timings=timings, notes=(*run.notes, *notes)))


def launched_nothing(device: Device) -> str:
    """Return the error of a workload that was meant for a card and ran beside it."""
    return (
        f"the workload launched nothing on the {device.label} card; move the model and its inputs "
        "to spyre_profile.device, or measure the host with --spyre-device=cpu"
    )
