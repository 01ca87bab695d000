"""The steps and drifts in a history, and whether each still stands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import msgspec
import numpy as np

from ..rules.metrics import definition
from ..stats import levels
from ..stats.windows import Floats
from .series import History, Identity, Moment, TimeSeries

Kind = Literal["step", "drift"]
Status = Literal["open", "accepted", "undone"]

_LEAST_FOR_NOISE = 5
_ONE_IN_200 = 2.58 * math.sqrt(2)
"""In noises: how far one run exceeds another that seldom."""

_PLAIN_STEP, _SLACK = 6, 2
"""A step of fewer noises may be placed this many commits off, and further runs can move it."""


class Change(msgspec.Struct, frozen=True):
    """`commit` is the first at the new level; for a drift, the first that moved."""

    test: str
    name: str | None
    metric: str
    kind: Kind
    commit: str
    previous: str
    before: float
    after: float
    change: float | None
    """None where `before` is zero."""
    unit: str
    key: str
    until: str
    """The last commit of a drift. For a step, `commit`."""
    worse: bool
    status: Status
    coincides: tuple[str, ...]
    """Versions and hardware that changed with it."""

    @property
    def stands(self) -> bool:
        """Whether it is a slowdown that nobody has accepted or undone."""
        return self.worse and self.status == "open"

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Worst first."""
        size = math.inf if self.change is None else abs(math.log(max(1 + self.change, 1e-9)))
        return not self.stands, not self.worse, -size


@dataclass(frozen=True)
class Analysis:
    """One series, understood."""

    series: TimeSeries
    noise: float | None
    """Relative standard deviation between commits. None where there are too few to tell."""
    changes: list[Change]

    @property
    def tightest_tolerance(self) -> float | None:
        """One run exceeds another by this much about one time in 200."""
        return self.noise and math.expm1(min(20.0, _ONE_IN_200 * self.noise))


def analyse(history: History, tolerance: float) -> list[Analysis]:
    """Every series, worst first. Changes within `tolerance` count only as they add up."""
    found = [_Fitted(history, series, tolerance).analysis() for series in history.series]
    return sorted(found, key=lambda each: min((c.rank for c in each.changes), default=(True,) * 3))


class _Fitted:
    """Runs of one commit on one set of versions are one point here: their median."""

    def __init__(self, history: History, series: TimeSeries, tolerance: float) -> None:
        self._history, self._series = history, series
        self._bar = max(math.log1p(tolerance), 10 * levels.EXACT) * (1 + 1e-9)
        self._moments: list[Moment] = []
        medians, runs = [], []
        ranks = history.ranks
        for _, group in groupby(history.points(series), lambda p: (ranks[p[0][0]], p[0].shown)):
            points = list(group)
            values = sorted([v for m, v in points if not m.dirty] or [v for _, v in points])
            self._moments.append(points[0][0])
            medians.append((values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2)
            runs.append(len(values))
        self._values = np.array(medians)
        self._zero = 1e-3 * (self._values[self._values > 0].min(initial=1.0))
        logs = np.log(np.maximum(self._values, self._zero))
        self._noise = levels.noise(logs)
        counted = definition(series.of.metric).instrument == "counts" or series.of.unit == "count"
        self._exact = counted and (self._noise <= levels.EXACT or len(logs) < _LEAST_FOR_NOISE)
        if self._exact:
            self._fit = levels.Fit(logs, (np.flatnonzero(np.diff(logs)) + 1).tolist())
        else:
            self._fit = levels.fit(logs, np.array(runs))

    def analysis(self) -> Analysis:
        curve = self._fit.curve
        steps = [at for at in self._fit.steps if abs(curve[at] - curve[at - 1]) > self._bar]
        changes = [self._change("step", at - 1, at, curve[at] - curve[at - 1]) for at in steps]
        creep = np.diff(curve, prepend=curve[0])
        creep[steps] = 0
        rest = np.cumsum(creep)
        changes += [
            self._change("drift", a, b, rest[b] - rest[a]) for a, b in _legs(rest, self._bar)
        ]
        known = self._exact or len(curve) >= _LEAST_FOR_NOISE
        noise = 0.0 if self._exact else round(self._noise, 5)
        return Analysis(self._series, noise if known else None, changes)

    def _change(self, kind: Kind, start: int, end: int, move: float) -> Change:
        of, curve = self._series.of, self._fit.curve
        before, after = (self._value(curve[start] + shift) for shift in (0, move))
        left = ((curve[end:] - curve[start]) * np.sign(move)).min()
        status: Status = "undone" if left < min(self._bar, abs(move) / 2) else "open"
        if status == "open" and self._accepted(of, kind, start, end, move):
            status = "accepted"
        old, new = self._moments[start].shown, self._moments[end].shown
        return Change(
            *of[:3],
            kind,
            self._moments[start + 1].commit,
            self._moments[start].commit,
            before,
            after,
            round(after / before - 1, 6) if before else None,
            of.unit,
            of.key,
            self._moments[end].commit,
            bool(move > 0) != of.higher_is_better,
            status,
            tuple(f"{n} {old[n]} -> {new[n]}" for n in new if old.get(n, new[n]) != new[n]),
        )

    def _value(self, log: float) -> float:
        value = math.exp(min(log, 100))
        return 0.0 if value < 2 * self._zero else float(f"{value:.{12 if self._exact else 6}g}")

    def _accepted(self, of: Identity, kind: Kind, start: int, end: int, move: float) -> bool:
        ranks = [self._history.ranks[moment.commit] for moment in self._moments]
        slack = _SLACK * (abs(move) < _PLAIN_STEP * self._noise or kind == "drift")
        first, last = ranks[max(0, start - slack)], ranks[min(len(ranks) - 1, end + slack)]
        for each in self._history.acceptances:
            rank = self._history.ranks[each.commit]
            if not (of.matches(each.pattern) and (first < rank <= last or rank == ranks[end])):
                continue
            until = self._history.ranks.get(each.until, -1)
            seen = max(start, int(np.searchsorted(ranks, until, "right")) - 1)
            if kind == "step" or abs(move) * max(0, end - seen) / (end - start) <= self._bar:
                return True
        return False


def _legs(curve: Floats, bar: float) -> Iterator[tuple[int, int]]:
    """Each stretch over which the curve moves one way by more than `bar`, setbacks aside."""
    if np.ptp(curve) <= bar:
        return
    values = curve.tolist()
    start = end = lowest = highest = 0
    for at, value in enumerate(values):
        way = math.copysign(1, values[end] - values[start])
        if start == end:
            lowest = at if value <= values[lowest] else lowest
            highest = at if value >= values[highest] else highest
            if values[highest] - values[lowest] > bar:
                start, end = sorted((lowest, highest))
        elif way * (value - values[end]) > 0:
            end = at
        elif way * (values[end] - value) > bar:
            yield start, end
            start, end = max(i for i in range(end, at) if values[i] == values[end]), at
    yield start, end
