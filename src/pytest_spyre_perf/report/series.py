"""A history as text and as JSON."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np
from tabulate import tabulate

from ..history.ancestry import short
from ..history.changes import Analysis, Change
from ..history.series import RECENT, History, sparkline
from ..text.quantities import format_change, format_value, printable


class _Point(msgspec.Struct, gc=False, omit_defaults=True):
    commit: str
    date: str
    value: float
    dirty: bool = False


def as_json(history: History, analyses: Sequence[Analysis], notes: Sequence[str]) -> str:
    """Every point of every series."""
    series = [
        each.series.of._asdict()
        | {
            "noise": each.noise,
            "tightest_tolerance": each.tightest_tolerance,
            "points": [
                _Point(m.commit, m.date, v, m.dirty) for m, v in history.points(each.series)
            ],
        }
        for each in analyses
    ]
    return msgspec.json.encode({"series": series, "notes": notes}).decode()


def titles(analyses: Sequence[Analysis]) -> list[str]:
    """Each one's label, with its baseline key where there are several."""
    several = len({each.series.of.key for each in analyses}) > 1
    identities = (each.series.of for each in analyses)
    return [
        printable(of.label + (f" on {of.key}" if several and of.key else "")) for of in identities
    ]


def cells(analysis: Analysis) -> tuple[str, ...]:
    """Metric, sparkline, last value, noise, tightest tolerance and worst change."""
    series, worst = analysis.series, min(analysis.changes, key=lambda c: c.rank, default=None)
    values = series.values
    shares = (analysis.noise, analysis.tightest_tolerance)
    return (
        printable(series.of.metric),
        sparkline(
            [float(np.median(part)) for part in np.array_split(values, min(RECENT, len(values)))]
        ),
        printable(format_value(values[-1], series.of.unit)),
        *("" if share is None else f"{share:.1%}" for share in shares),
        printable(f"{describe(worst)} at {short(worst.commit)}") if worst else "",
    )


HEADERS = ("test", "metric", "over time", "last", "noise", "holds", "worst change")


def overview(analyses: Sequence[Analysis]) -> str:
    """One row for each series. `holds` is its tightest tolerance."""
    rows = [(title, *cells(each)) for title, each in zip(titles(analyses), analyses, strict=True)]
    return tabulate(rows, HEADERS, disable_numparse=True)


def describe(change: Change) -> str:
    """`step +12.0% (accepted)`."""
    size = "from zero" if change.change is None else format_change(change.change)
    status = change.status if change.worse else "better"
    return f"{change.kind} {size}" + ("" if status == "open" else f" ({status})")


def by_commit(
    changes: Sequence[Change], subjects: Mapping[str, str], count: int, store: str
) -> str:
    """The tests that moved together, under their commit. `count` series were looked at."""
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.commit, []).append(change)
    blocks = ["\n".join(_group(g, subjects.get(c, ""), store)) for c, g in groups.items()]
    standing = sum(change.stands for change in changes)
    ending = f"series: {count}; changes: {len(changes)}; slowdowns that stand: {standing}"
    return "\n\n".join([*blocks, ending if changes else f"no change in {count} series"])


def _group(changes: Sequence[Change], subject: str, store: str) -> Iterator[str]:
    first, tests = changes[0], len({change.test for change in changes})
    yield printable(f"{short(first.commit)} {subject}".strip()) + f": {tests} tests moved" * (
        tests > 1
    )
    rows = [
        (
            change.test + (f" ({change.name})" if change.name else ""),
            change.metric,
            " -> ".join(format_value(v, change.unit) for v in (change.before, change.after)),
            describe(change) + f" until {short(change.until)}" * (change.kind == "drift"),
        )
        for change in changes
    ]
    table = tabulate([map(printable, row) for row in rows], (), "plain", disable_numparse=True)
    yield from (f"  {line}" for line in table.splitlines())
    for line in dict.fromkeys(line for change in changes for line in change.coincides):
        yield printable(f"  coincides with: {line}")
    if standing := [change for change in changes if change.stands]:
        ends = (standing[0].previous, standing[0].until)
        yield printable(f"  find:   {shlex.join(['spyre-perf', 'bisect', *map(short, ends)])}")
        accept = ["spyre-perf", "history", "accept", short(first.commit), f"--store={store}"]
        yield printable(f"  accept: {shlex.join(accept)}")
