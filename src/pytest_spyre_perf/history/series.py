"""A store's records as series, in the order of their commits."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..rules.metrics import definition
from ..stats.windows import Floats
from ..text.patterns import selects
from ..text.quantities import base_unit, format_value
from . import ancestry
from .records import Acceptance
from .store import HistoryStore

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_FLAT = 0.1
"""A sparkline spans at least this share of its level, so that noise does not look like change."""

RECENT = 30


class Moment(NamedTuple):
    """When, and on what, one record's measurements were taken."""

    commit: str
    date: str
    dirty: bool
    shown: dict[str, str]


class Identity(NamedTuple):
    """What makes points one series."""

    test: str
    name: str | None
    metric: str
    key: str
    unit: str

    @property
    def label(self) -> str:
        """The test, and the measurement's name where it has one."""
        return self.test if self.name is None else f"{self.test} ({self.name})"

    @property
    def higher_is_better(self) -> bool:
        """True of rates."""
        return definition(self.metric, self.unit).higher_is_better

    def matches(self, pattern: str) -> bool:
        """By its id, its label, its function or its file."""
        file, _, function = self.test.partition("::")
        return selects(pattern, {self.test, self.label, file, function})


@dataclass(frozen=True)
class TimeSeries:
    """Every run is a point, so a commit can have several."""

    of: Identity
    moments: NDArray[np.intp]
    """Positions in `History.moments`, ascending."""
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
        self.acceptances: list[Acceptance] = list(store.acceptances())
        dates = {each.commit: each.date for each in self.acceptances}
        dates |= {m.commit: m.date for m in sorted(moments, key=lambda m: m.date, reverse=True)}
        self.ranks = ancestry.ranks(store.start, dates)
        order = sorted(
            range(len(moments)), key=lambda i: (self.ranks[moments[i][0]], moments[i][1])
        )
        self.moments = [moments[index] for index in order]
        place = np.argsort(np.array(order, dtype=np.intp))
        found = (column.series(place) for column in columns.values() if column)
        self.series = sorted(found, key=lambda series: (series.of.label, series.of[2:]))

    def points(self, series: TimeSeries) -> Iterator[tuple[Moment, float]]:
        """Oldest first."""
        moments = (self.moments[index] for index in series.moments.tolist())
        return zip(moments, series.values.tolist(), strict=True)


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
    """One bar for each value."""
    low = min(values)
    span = max(max(values) - low, _FLAT * low) or 1.0
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)


def trend(series: TimeSeries, now: float) -> str:
    """The latest runs, and then `now`."""
    recent = series.values[-RECENT:].tolist()
    bars = sparkline([*recent, now])
    low, high = (format_value(each(recent), series.of.unit) for each in (min, max))
    runs = f"{len(recent)} run{'s' * (len(recent) > 1)}"
    return f"{series.of.metric} {bars[:-1]} {bars[-1]} (the last {runs}, {low} to {high}; then now)"
