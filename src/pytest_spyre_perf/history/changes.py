"""Finding the steps and drifts in a history, and whether each is open, accepted or undone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from ..rules.metrics import definition
from ..stats import levels
from ..stats.windows import Floats
from .ancestry import short
from .records import PREDICTED, Acceptance, ChangeKind, ChangeName
from .series import History, Moment, TimeSeries

Status = Literal["open", "accepted", "undone"]

_LEAST_FOR_NOISE = 5
_ONE_IN_200 = 2.58 * math.sqrt(2)
"""One run in 200 exceeds another by this many standard deviations."""

_PLAIN_STEP, _SLACK = 6, 2
"""A step of under six standard deviations may be placed up to two commits from its cause."""


class Change(msgspec.Struct, frozen=True):
    """A step or a drift. `commit` is the first that moved, and `previous` the one before it."""

    test: str
    name: str | None
    metric: str
    kind: ChangeKind
    commit: str
    previous: str
    before: float
    after: float
    change: float | None
    """The relative change, which is None where `before` is zero."""
    unit: str
    key: str
    until: str
    """The last commit of a drift. For a step it equals `commit`."""
    worse: bool
    status: Status
    coincides: tuple[str, ...]
    """The versions and hardware that changed at the same time."""

    @property
    def stands(self) -> bool:
        """Whether it is a slowdown that nobody has accepted or undone."""
        return self.worse and self.status == "open"

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """A key that sorts the worst change first."""
        size = math.inf if self.change is None else abs(math.log(max(1 + self.change, 1e-9)))
        return not self.stands, not self.worse, -size

    @property
    def named(self) -> ChangeName:
        """How an acceptance names this change."""
        return self.test, self.name, self.metric, self.key, self.kind


@dataclass(frozen=True)
class Analysis:
    """One series with its noise and its changes."""

    series: TimeSeries
    noise: float | None
    """The relative standard deviation between commits, or None where they are too few to tell."""
    changes: list[Change]

    @property
    def tightest_tolerance(self) -> float | None:
        """One run exceeds another by this much about one time in 200."""
        return self.noise and math.expm1(min(20.0, _ONE_IN_200 * self.noise))


class _Span(NamedTuple):
    """A change between two points of a fitted curve. `move` is the log of its ratio."""

    kind: ChangeKind
    start: int
    end: int
    move: float


def analyse(history: History, tolerance: float) -> list[Analysis]:
    """Analyse every series, worst first. Changes within `tolerance` count only as they add up."""
    found = [_Fitted(history, series, tolerance).analysis() for series in history.series]
    return sorted(found, key=lambda each: min((c.rank for c in each.changes), default=(True,) * 3))


def moves(history: History) -> list[str]:
    """Say where a measurement left one machine for another, since no change shows across that."""
    spans: dict[tuple[object, ...], list[tuple[int, int, str]]] = {}
    for series in history.series:
        first, last = series.moments[[0, -1]].tolist()
        spans.setdefault(series.of[:3], []).append((first, last, series.of.key or "(not recorded)"))
    notes = (
        f"at {short(history.moments[first].commit)} the machine changed from {old} to {new}; a new "
        "series starts there, and is not compared with the old one"
        for each in spans.values()
        for (start, last, old), (first, _, new) in pairwise(sorted(each))
        if last < first and history.moments[start].commit != history.moments[first].commit
    )
    return list(dict.fromkeys(notes))


class _Fitted:
    """A curve through a series, in which the runs of a commit count as their median."""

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
        counted |= series.of.metric.startswith(PREDICTED)
        self._exact = counted and (self._noise <= levels.EXACT or len(logs) < _LEAST_FOR_NOISE)
        if self._exact:
            self._fit = levels.Fit(logs, (np.flatnonzero(np.diff(logs)) + 1).tolist())
        else:
            self._fit = levels.fit(logs, np.array(runs))

    def analysis(self) -> Analysis:
        curve = self._fit.curve
        steps = [at for at in self._fit.steps if abs(curve[at] - curve[at - 1]) > self._bar]
        spans = [_Span("step", at - 1, at, curve[at] - curve[at - 1]) for at in steps]
        creep = np.diff(curve, prepend=curve[0])
        creep[steps] = 0
        rest = np.cumsum(creep)
        spans += [_Span("drift", a, b, rest[b] - rest[a]) for a, b in _legs(rest, self._bar)]
        accepted = {s for each in self._history.acceptances for s in self._covered(spans, each)}
        changes = [self._change(span, accepted=span in accepted) for span in spans]
        known = self._exact or len(curve) >= _LEAST_FOR_NOISE
        noise = 0.0 if self._exact else round(self._noise, 5)
        return Analysis(self._series, noise if known else None, changes)

    def _change(self, span: _Span, *, accepted: bool) -> Change:
        kind, start, end, move = span
        of, curve = self._series.of, self._fit.curve
        before, after = (self._value(curve[start] + shift) for shift in (0, move))
        left = ((curve[end:] - curve[start]) * np.sign(move)).min()
        undone = left < min(self._bar, abs(move) / 2)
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
            "undone" if undone else "accepted" if accepted else "open",
            tuple(f"{n} {old[n]} -> {new[n]}" for n in new if old.get(n, new[n]) != new[n]),
        )

    def _value(self, log: float) -> float:
        value = math.exp(min(log, 100))
        return 0.0 if value < 2 * self._zero else float(f"{value:.{12 if self._exact else 6}g}")

    def _covered(self, spans: list[_Span], acceptance: Acceptance) -> list[_Span]:
        """Pick the changes that an acceptance covers, which are those at its commit.

        More runs can move the commit at which a change is placed. So a change near the commit is
        covered too, if the acceptance names it or was written before any change had shown.
        """
        of, rank_of = self._series.of, self._history.ranks
        if not (spans and of.matches(acceptance.pattern)):
            return []
        ranks, rank = [rank_of[m.commit] for m in self._moments], rank_of[acceptance.commit]

        def is_near(span: _Span) -> bool:
            named = (*of[:4], span.kind) in acceptance.changes
            plain = span.kind == "step" and abs(span.move) >= _PLAIN_STEP * self._noise
            slack = 0 if plain or self._exact else _SLACK
            last = min(len(ranks) - 1, (span.end if named else span.start + 1) + slack)
            within = ranks[max(0, span.start - slack)] < rank <= ranks[last]
            return within and (named or not acceptance.changes)

        def went_on(span: _Span) -> bool:
            seen = int(np.searchsorted(ranks, rank_of.get(acceptance.until, -1), "right")) - 1
            later = (span.end - max(span.start, seen)) / (span.end - span.start)
            return span.kind == "drift" and abs(span.move) * later > self._bar

        found = [s for s in spans if ranks[s.start + 1] == rank] or filter(is_near, spans)
        return [span for span in found if not went_on(span)]


def _legs(curve: Floats, bar: float) -> Iterator[tuple[int, int]]:
    """Yield each stretch over which the curve moves one way by more than `bar`."""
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
