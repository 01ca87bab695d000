"""What a store holds. Fields may be added with a default, never renamed or removed."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from ..baselines import keys
from ..model import Record, Result
from ..rules.metrics import definition

FORMAT = 1
"""The version of the records that this release writes."""

RUNS, ACCEPTED = "runs", "accepted"
"""The store's two folders."""

Value = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Commit = Annotated[str, msgspec.Meta(min_length=1)]
_ABSENT_AT_ZERO = ("graph_breaks", "fallbacks")


class StoredRow(msgspec.Struct, frozen=True, array_like=True):
    """One measurement."""

    test: str
    name: str | None
    metrics: dict[str, tuple[Value, str]]
    """Each value with its unit."""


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
    """ISO 8601 in UTC, so that the order of the texts is that of the times."""
    setups: list[Setup]
    dirty: bool = False


class Acceptance(Record, frozen=True):
    """One file under `accepted/`."""

    format: int
    commit: Commit
    date: str
    pattern: str
    until: str
    """The latest commit then. A drift that goes on after it is open again."""


def is_record_name(name: str) -> bool:
    """Whether `file_name` could have given it."""
    return name.startswith((f"{RUNS}/", f"{ACCEPTED}/")) and name.endswith(".json")


def file_name(folder: str, identity: Record) -> str:
    """Named by content, so that writers never meet and a second add changes nothing."""
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
    return f"{folder}/{digest[:2]}/{digest[2:24]}.json"


def key_of(result: Result) -> str:
    """Its baseline key."""
    return _where(result)[0]


def setups(results: Iterable[Result]) -> list[Setup]:
    """The results that belong in a history."""
    found: dict[str, Setup] = {}
    for result in results:
        unfit = result.verdict == "not-compared" and result.environment and not result.candidate
        if result.verdict != "error" and not unfit and (metrics := dict(_tracked(result))):
            key, shown = _where(result)
            setup = found.setdefault(key, Setup(key, [], shown))
            setup.rows.append(StoredRow(result.test, result.name, metrics))
    return list(found.values())


def _where(result: Result) -> tuple[str, dict[str, str]]:
    environment = result.environment or (result.candidate and result.candidate.environment)
    if not environment:
        return result.device or "", {}
    return keys.folder(environment), environment.shown | environment.hardware


def _tracked(result: Result) -> Iterator[tuple[str, tuple[float, str]]]:
    if "first_call" in result.metrics:  # Or the first graph break would have nothing before it.
        yield from ((name, (0.0, "count")) for name in _ABSENT_AT_ZERO)
    for name, metric in result.metrics.items():
        if definition(name).tracked and 0 <= metric.value <= 1e30:
            # A series must say what it is wherever it is shown, and has only its name for that.
            name = f"predicted {name}" if metric.source == "predicted" else name
            yield name, (float(metric.value), metric.unit)
