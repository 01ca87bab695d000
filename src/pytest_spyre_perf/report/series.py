"""A history as text and as JSON."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np
from tabulate import tabulate

from ..history.ancestry import short
from ..history.changes import Analysis, Change
from ..history.series import RECENT, History, sparkline
from ..text.labels import labelled
from ..text.quantities import format_change, format_value, printable


class _Point(msgspec.Struct, gc=False, omit_defaults=True):
    commit: str
    date: str
    value: float
    dirty: bool = False


def as_json(history: History, analyses: Sequence[Analysis], notes: Sequence[str]) -> str:
    """Return every point of every series."""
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
    """Label each series, with its baseline key where there are several."""
    several = len({each.series.of.key for each in analyses}) > 1
    identities = (each.series.of for each in analyses)
    return [
        printable(of.label + (f" on {of.key}" if several and of.key else "")) for of in identities
    ]


def cells(analysis: Analysis) -> tuple[str, ...]:
    """Return the cells of a series that follow its title, in the order of `HEADERS`."""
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


HEADERS = ("test", "metric", "over time", "last", "noise", "tightest tolerance", "worst change")


def overview(analyses: Sequence[Analysis]) -> str:
    """Return a table with one row for each series."""
    rows = [(title, *cells(each)) for title, each in zip(titles(analyses), analyses, strict=True)]
    return tabulate(rows, HEADERS, disable_numparse=True)


def describe(change: Change) -> str:
    """Return words such as `step +12.0% (worse)`. The sign cannot tell: a rate should rise."""
    size = "from zero" if change.change is None else format_change(change.change)
    status = change.status if change.worse else "better"
    return f"{change.kind} {size} ({'worse' if status == 'open' else status})"


def commands(change: Change, store: str, *pattern: str) -> dict[str, str]:
    """Return the commands that find a slowdown's commit and accept it, for all tests or some."""
    accept = ["spyre-perf", "history", "accept", short(change.commit), *pattern, f"--store={store}"]
    return {
        "find": shlex.join(["spyre-perf", "bisect", short(change.previous), short(change.until)]),
        "accept": shlex.join(accept),
    }


def by_commit(
    changes: Sequence[Change], subjects: Mapping[str, str], count: int, store: str
) -> str:
    """List the tests that moved together under their commit. `count` series were looked at."""
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.commit, []).append(change)
    blocks = ["\n".join(_group(g, subjects.get(c, ""), store)) for c, g in groups.items()]
    standing = sum(change.stands for change in changes)
    ending = f"series: {count}; changes: {len(changes)}; slowdowns that stand: {standing}"
    return "\n\n".join([*blocks, ending if changes else f"no change in {count} series"])


def _group(changes: Sequence[Change], subject: str, store: str) -> Iterator[str]:
    first, tests = changes[0], len({change.test for change in changes})
    moved = f": {tests} tests moved" if tests > 1 else ""
    yield printable(f"{short(first.commit)} {subject}".strip()) + moved
    rows = [
        (
            labelled(change.test, change.name),
            change.metric,
            " -> ".join(format_value(v, change.unit) for v in (change.before, change.after)),
            describe(change) + (f" until {short(change.until)}" if change.kind == "drift" else ""),
        )
        for change in changes
    ]
    table = tabulate([map(printable, row) for row in rows], (), "plain", disable_numparse=True)
    yield from (f"  {line}" for line in table.splitlines())
    for line in dict.fromkeys(line for change in changes for line in change.coincides):
        yield printable(f"  coincides with: {line}")
    if standing := [change for change in changes if change.stands]:
        for verb, command in commands(standing[0], store).items():
            yield printable(f"  {verb + ':':<7} {command}")
