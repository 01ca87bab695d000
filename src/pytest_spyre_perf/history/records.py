"""The records that a store holds. Fields may be added with a default, never renamed or removed."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from ..baselines import keys
from ..importers.peers import IMPORTED
from ..model import Metric, Record, Result
from ..rules.metrics import definition

FORMAT = 1
"""The version of the records that this release writes."""
RUNS, ACCEPTED = "runs", "accepted"
"""The store's two folders."""
PREDICTED = "predicted "
"""The prefix of a metric that the compiler predicted and nobody measured."""

Value = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Commit = Annotated[str, msgspec.Meta(min_length=1)]
ChangeKind = Literal["step", "drift"]
ChangeName = tuple[str, str | None, str, str, ChangeKind]
"""A change's test, measurement name, metric, machine key and kind."""


class StoredRow(msgspec.Struct, frozen=True, array_like=True):
    """One measurement, with the value and the unit of each metric."""

    test: str
    name: str | None
    metrics: dict[str, tuple[Value, str]]


class Setup(Record, frozen=True):
    """The measurements of one machine and configuration."""

    key: str
    rows: list[StoredRow]
    shown: dict[str, str]
    """Versions and hardware, which may change within a series."""


class StoredRun(Record, frozen=True):
    """One file under `runs/`."""

    format: int
    commit: Commit
    date: str
    """The date is ISO 8601 in UTC, so that the texts sort as the times do."""
    setups: list[Setup]
    dirty: bool = False


class Acceptance(Record, frozen=True):
    """One file under `accepted/`. It marks the slowdowns at a commit as intended."""

    format: int
    commit: Commit
    date: str
    pattern: str
    until: str
    """The history's latest commit when this was written. A drift beyond it is open again."""
    changes: tuple[ChangeName, ...] = ()
    """The slowdowns that had shown by then."""


def file_name(folder: str, record: Record) -> str:
    """Name a record by its content, so that writers never clash and adding twice is harmless."""
    digest = hashlib.sha256(msgspec.json.encode(record, order="sorted")).hexdigest()
    return f"{folder}/{digest[:2]}/{digest[2:24]}.json"


def series_name(name: str, metric: Metric) -> str:
    """Name a metric so that a prediction is never taken for a measurement, or mixed with one."""
    return PREDICTED + name if metric.source == "predicted" else name


def place_of(result: Result) -> tuple[str, dict[str, str]]:
    """Return the key of a result's machine and configuration, and the fields that may vary."""
    environment = result.environment or (result.candidate and result.candidate.environment)
    if not environment:
        return result.device or "", {}
    shown = environment.shown | environment.hardware
    work = result.candidate and result.candidate.work
    if work and work.plan and work.plan.spyre:
        shown["cost model"] = work.plan.spyre.cost_model
    if environment.device == IMPORTED and not result.device:  # It is another tool's own file.
        return ", ".join(keys.machine_of(environment).values()), shown
    return keys.folder(environment), shown


def setups(results: Iterable[Result]) -> list[Setup]:
    """Group the results that belong in a history by their machine and configuration."""
    found: dict[str, Setup] = {}
    for result in results:
        unfit = result.verdict == "not-compared" and result.environment and not result.candidate
        if result.verdict != "error" and not unfit and (metrics := _tracked(result)):
            key, shown = place_of(result)
            setup = found.setdefault(key, Setup(key, [], shown))
            setup.rows.append(StoredRow(result.test, result.name, metrics))
    return list(found.values())


def _tracked(result: Result) -> dict[str, tuple[float, str]]:
    # A result omits these counts at zero, and the first graph break needs a point before it.
    zeros = ("graph_breaks", "fallbacks") if "first_call" in result.metrics else ()
    return dict.fromkeys(zeros, (0.0, "count")) | {
        series_name(name, metric): (float(metric.value), metric.unit)
        for name, metric in result.metrics.items()
        if definition(name).tracked and 0 <= metric.value <= 1e30
    }
