"""A store's records, arranged as series in the order of their commits."""

import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..importers.peers import METADATA
from ..rules.metrics import definition
from ..stats.windows import Floats
from ..text.labels import labelled
from ..text.patterns import selects
from ..text.quantities import base_unit
from . import ancestry
from .store import HistoryStore

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_FLAT = 0.1
"""A sparkline spans at least this share of its level, so that noise does not look like change."""

RECENT = 30
"""A sparkline has at most this many bars."""


class Moment(NamedTuple):
    """When, and on what, one record's measurements were taken."""

    commit: str
    date: str
    dirty: bool
    shown: dict[str, str]


class Identity(NamedTuple):
    """What the points of one series have in common. `key` names their machine and settings."""

    test: str
    name: str | None
    metric: str
    key: str
    unit: str

    @property
    def label(self) -> str:
        """The test, and the measurement's name where it has one."""
        return labelled(self.test, self.name)

    @property
    def higher_is_better(self) -> bool:
        return definition(self.metric, self.unit).higher_is_better

    def matches(self, pattern: str) -> bool:
        """Say whether a pattern selects the test by its id, label, function or file."""
        file, _, function = self.test.partition("::")
        return selects(pattern, {self.test, self.label, file, function})


@dataclass(frozen=True)
class TimeSeries:
    """One metric of one measurement over time, with a point for every run."""

    of: Identity
    moments: NDArray[np.intp]
    """The position of each point in `History.moments`, in ascending order."""
    values: Floats


class History:
    """All that a store holds, or the series that `wanted` picks."""

    def __init__(self, store: HistoryStore, wanted: Callable[[Identity], bool] = bool) -> None:
        moments: list[Moment] = []
        columns: dict[tuple[object, ...], _Column | None] = {}
        for run in store.runs():
            for setup in run.setups:
                for row in setup.rows:
                    for metric, (value, unit) in row.metrics.items():
                        key = (row.test, row.name, metric, setup.key, base_unit(unit)[0])
                        if key not in columns:
                            identity = Identity(*key[:4], unit)
                            columns[key] = _Column(identity) if wanted(identity) else None
                        if column := columns[key]:
                            column.add(len(moments), value, unit)
                moments.append(Moment(run.commit, run.date, run.dirty, setup.shown))
        self.acceptances = list(store.acceptances())
        dates = {each.commit: each.date for each in self.acceptances}
        dates |= {m.commit: m.date for m in sorted(moments, key=lambda m: m.date, reverse=True)}
        self.dates, self.ranks = dates, ancestry.ranks(store.start, dates)
        when = [(self.ranks[moment.commit], moment.date) for moment in moments]
        order = sorted(range(len(moments)), key=when.__getitem__)
        self.moments = [moments[index] for index in order]
        place = np.argsort(np.array(order, dtype=np.intp))
        found = [column.series(place) for column in columns.values() if column]
        for field in sorted({field for moment in moments for field in moment.shown}):
            if field in ("python", "torch") or field.startswith(METADATA):
                found = list(self._split_by(field, found))
        self.series = sorted(found, key=lambda series: (series.of.label, series.of[2:]))

    def points(self, series: TimeSeries) -> Iterator[tuple[Moment, float]]:
        """Yield the points of a series, oldest first."""
        moments = (self.moments[index] for index in series.moments.tolist())
        return zip(moments, series.values.tolist(), strict=True)

    def _split_by(self, field: str, whole: list[TimeSeries]) -> Iterator[TimeSeries]:
        """Split each series in which values of `field` run side by side, as in a matrix of jobs.

        An upgrade, in which one value follows another, stays in its series and shows as a step.
        """
        texts = [variant(field, moment.shown) for moment in self.moments]
        names, codes = np.unique(texts, return_inverse=True)
        ranks = np.array([self.ranks[moment.commit] for moment in self.moments])
        for series in whole:
            own, at = codes[series.moments], ranks[series.moments]
            switches, used = np.diff(own) != 0, np.unique(own)
            shared_commits = len(set(at[1:][switches & (np.diff(at) == 0)]))
            returns = switches.sum() - (len(used) - 1)
            if returns < (1 if shared_commits > 1 else 3):
                yield series
                continue
            for code in used:
                of = series.of._replace(key=f"{series.of.key}, {names[code]}".strip(", "))
                yield TimeSeries(of, series.moments[own == code], series.values[own == code])


def variant(field: str, shown: Mapping[str, str]) -> str:
    """Word a field as the key of a split series has it, such as `python 3.12`."""
    if field.startswith(METADATA):
        return f"{field.removeprefix(METADATA)} {shown.get(field, 'unset')}"
    minor = re.match(r"\d+\.\d+", shown.get(field, ""))
    return f"{field} {minor[0] if minor else 'unknown'}"


class _Column:
    def __init__(self, identity: Identity) -> None:
        self._identity, self._moments, self._values = identity, array("q"), array("d")

    def add(self, moment: int, value: float, unit: str) -> None:
        if unit != self._identity.unit:
            value *= base_unit(unit)[1] / base_unit(self._identity.unit)[1]
        self._moments.append(moment)
        self._values.append(value)

    def series(self, place: NDArray[np.intp]) -> TimeSeries:
        moments = place[np.array(self._moments, dtype=np.intp)]
        order = np.argsort(moments, kind="stable")
        return TimeSeries(self._identity, moments[order], np.array(self._values)[order])


def sparkline(values: Sequence[float]) -> str:
    """Draw one bar for each value."""
    low = min(values)
    span = max(max(values) - low, _FLAT * low) or 1.0
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
