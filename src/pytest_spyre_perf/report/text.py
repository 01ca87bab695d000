"""Results as the terminal shows them: a test's failure, and the summary that ends a run."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from tabulate import tabulate

from ..model import SLOW, VERDICTS, Metric, Result, Results
from ..rules.metrics import (
    COMPILE_CALLS,
    CPU,
    DEVICE,
    LEAK,
    METRICS,
    TIMES,
    TOKEN_TIMES,
    WALL,
    WORK,
)
from ..text.labels import labelled
from ..text.quantities import format_change, format_count, format_ms, plural, printable
from . import causes, metrics, notes, sweeps
from .plan_overview import plan_overview

GENERATED_CODE = "output_code"
"""This folder among a result's artifacts holds the code of each compiled graph."""
QUIET = ("ok", "recorded")
"""These verdicts need no explanation."""

_MOST_COUNTS = 3
_MOST_DIAGNOSES = 2
_MOST_REMARKS = 5
_MOST_BASELINES = 20
_NOTICEABLE = 0.01
"""A size or an amount of FLOPs that moved by less than this is left out of a failure."""
_FILE_TO_OPEN = {"compile": "compile.txt", LEAK: "leak.txt"}
_RESTATED_BY = {"allocated": "traffic", "traffic": "plan_bytes"}


def label(result: Result) -> str:
    """Return the test's id, and the measurement's name where it has one."""
    return labelled(result.test, result.name)


def worst_first(results: Sequence[Result]) -> list[Result]:
    """Sort failures first, then by verdict, then by the change of the metric that decided."""

    def rank(result: Result) -> tuple[bool, int, float]:
        lead = metrics.leading(result)
        change = (lead[1].change or 0) if lead else 0
        return not result.failed, VERDICTS.index(result.verdict), -change

    return sorted(results, key=rank)


def counts(results: Sequence[Result]) -> str:
    """Count the verdicts, as in `1 regressed, 4 ok`."""
    found = Counter(result.verdict for result in results)
    return ", ".join(f"{found[v]} {v}" for v in VERDICTS if found[v]) or "nothing measured"


def headline(result: Result) -> str:
    """Return the first line of a failure."""
    name = label(result).partition("::")[2] or label(result)
    return printable(f"{name} {result.verdict}: {result.reason}")


def failure(result: Result, accept_from: str | None = None, *, verbose: bool = False) -> str:
    """Return the message of a failed test. `accept_from` is a command that stores a CI run."""
    rows = []
    for name in result.metrics if verbose else telling_metrics(result):
        cells = metrics.cells(name, result.metrics[name])
        limit = f" (limit {cells.limit})" if cells.limit else ""
        rows.append((cells.label, cells.now, cells.baseline, cells.change, cells.verdict + limit))
    compared = any(baseline or change for _, _, baseline, change, _ in rows)
    headers = ("", "now", "baseline", "change", "") if compared else ("", "now", "", "", "")
    align = ("left", "right", "right", "right", "left")
    table = tabulate(rows, headers, "plain", colalign=align, disable_numparse=True) if rows else ""
    details = [("" if i else "where", line) for i, line in enumerate(_where(result, verbose))]
    details += facts(result, verbose=verbose)
    if notes.has_prediction([result]):
        details.append(("note", notes.PREDICTION))
    details += [
        (key, f"{path} (open at ui.perfetto.dev)" if key == "trace" else path)
        for key, path in files(result)[: None if verbose else 1]
    ]
    if result.command:
        details.append((command_verb(result), result.command))
        if accept_from and result.candidate:
            details.append(("or", accept_from))
    blocks = [
        headline(result),
        "\n".join(f"  {printable(line)}".rstrip() for line in table.splitlines()),
        "\n".join(f"  {key and key + ':':<9} {printable(text)}" for key, text in details),
    ]
    return "\n\n".join(block for block in blocks if block)


def telling_metrics(result: Result) -> list[str]:
    """Choose the rows of a failure: the times, whatever failed, and the counts that moved most."""
    found = result.metrics
    timed = {found[name].verdict for name in (WALL, DEVICE) if name in found}
    shown, moved = set(), {}
    for name, metric in found.items():
        if name in (WALL, DEVICE, "speedup"):
            shown.add(name)
        elif name == WORK:  # Where the stopwatch failed too, its figure is the one that counts.
            if metric.baseline and not (metric.verdict in SLOW and metric.verdict in timed):
                shown.add(name)
        elif metric.verdict in SLOW:
            if name != CPU or (metric.verdict == result.verdict and metric.verdict not in timed):
                shown.add(name)
        elif name in TOKEN_TIMES or name not in METRICS:
            shown.add(name)
        elif METRICS[name].rule == "exact" and metric.baseline is not None:
            size = math.inf if metric.change is None else abs(metric.change)
            least = 0 if metric.unit == "count" else _NOTICEABLE
            if size > least and not METRICS[name].least_growth:
                moved[name] = size
    telling = [name for name in moved if _RESTATED_BY.get(name) not in {*moved, *shown}]
    shown |= set(sorted(telling, key=lambda name: -moved[name])[:_MOST_COUNTS])
    return [name for name in found if name in shown]


def facts(result: Result, *, verbose: bool) -> list[tuple[str, str]]:
    """Return what else explains a verdict, each line with its heading."""
    found = []
    if places := causes.places(result):
        found.append(("inside", ", ".join(places)))
    for name, metric in result.metrics.items():
        if metric.p50 and metric.p95 and (verbose or metric.verdict in SLOW):
            spread = f"p50 {format_ms(metric.p50)}, p95 {format_ms(metric.p95)}"
            found.append(("tokens", f"{name} {spread}"))
    found += [("why", line) for line in result.diagnosis[: None if verbose else _MOST_DIAGNOSES]]
    if result.confirmed_against:
        found.append(("against", f"the baseline's own code, {result.confirmed_against[:12]}"))
    if result.changed:
        found.append(("changed", ", ".join(result.changed)))
    if result.trend:
        found.append(("trend", result.trend))
    return found + [
        ("note", line) for line in (result.notes if verbose else notes.split(result)[0])
    ]


def command_verb(result: Result) -> str:
    """Say whether a result's command records a baseline or accepts a slowdown."""
    waives = result.verdict in SLOW or "--spyre-accept" in (result.command or "")
    return "accept" if waives else "record"


def _where(result: Result, verbose: bool) -> Iterator[str]:
    """Yield each line of code once, with its causes under it."""
    shown = causes.apportioned(result) if verbose else causes.leading(result)
    for source in dict.fromkeys(cause.source for cause in shown):
        own = [cause for cause in shown if cause.source == source]
        if source:
            yield f"{source}   {own[0].code or ''}".rstrip()
        yield from (("  " if source else "") + causes.describe(cause) for cause in own)
        # A line of plain Python is often a helper, which says little without its callers.
        if own[0].callers and (verbose or own[0].kind == "python"):
            yield f"  {causes.callers(own[0])}"
    if rest := causes.remainder(result, shown):
        yield causes.describe(rest)


def files(result: Result) -> list[tuple[str, str]]:
    """Return the artifacts with their headings. The first is the one to open."""
    found = []
    for path in result.artifacts:
        folder, _, name = path.rpartition("/")
        if folder.endswith(f"/{GENERATED_CODE}"):
            found.append(("code", f"{folder}/"))
        elif name.endswith(".pt.trace.json"):
            found.append(("trace", path))
        else:
            found.append(("plan" if name.startswith("plan.") else "file", path))
    lead = metrics.leading(result)
    best = _FILE_TO_OPEN.get(lead[0] if lead else "", "plan.diff")
    return sorted(dict.fromkeys(found), key=lambda f: (not f[1].endswith(best), f[0] == "code"))


def summary(
    results: Sequence[Result],
    run_notes: Sequence[str] = (),
    titles: Sequence[str] = (),
    *,
    untold: Collection[str] = (),
    verbose: bool = False,
) -> list[str]:
    """Return the table that ends a run, whatever no failure has said, and a line of counts.

    `titles` replace the results' labels. `untold` holds the ids of tests that failed in another
    way, so that their own failures were not printed.
    """
    title = dict(zip(map(id, results), titles or map(label, results), strict=True))
    ordered = worst_first(results)
    wanted: list[tuple[str, str]] = []
    waiting: list[tuple[str, str]] = []
    for result in ordered:
        bearing, others = notes.split(result)
        said = [f"note: {note}" for note in bearing]
        if result.verdict not in QUIET or "speedup" in result.metrics:
            said.insert(0, f"{result.verdict}: {result.reason}")
        rest = [f"note: {note}" for note in others]
        if result.failed and result.test not in untold:
            said, rest = [], [] if verbose else rest  # With -v the failure has all its notes.
        else:
            rest += [f"changed: {line}" for line in result.changed]
        wanted += [(title[id(result)], line) for line in said]
        waiting += [(title[id(result)], line) for line in rest]
    remarks = _once_each(wanted)
    extra = [*remarks[_MOST_REMARKS:], *_once_each(waiting), *sweeps.remarks(ordered)]
    replaced = [(title[id(r)], f"baseline {r.replaces}") for r in ordered if r.replaces]
    below = [*remarks[:_MOST_REMARKS], *(extra if verbose else ()), *_once_each(replaced)]
    below += [*plan_overview(ordered, verbose=verbose), *run_notes]
    lines = _table(ordered, [title[id(result)] for result in ordered])
    for result in ordered if verbose else ():
        lines += _predictions(title[id(result)], result)
    more = f" (-v shows {plural(len(extra), 'more note')})" if extra and not verbose else ""
    gap = [""] if lines else []
    return [*map(printable, (*lines, *gap, *below)), f"spyre-perf: {counts(results)}{more}"]


def baseline_changes(results: Results) -> list[str]:
    """List what the change under review does to the baselines, with the loosened ones first."""
    lines = sorted(results.baseline_changes, key=lambda line: " loosened: " not in line)
    more = len(lines) - _MOST_BASELINES
    rest = [f"and {more} more baselines; see spyre-perf baselines diff"] if more > 0 else []
    return [f"baseline of {line}" for line in lines[:_MOST_BASELINES]] + rest


def _once_each(remarks: Sequence[tuple[str, str]]) -> list[str]:
    return [f"{test}{more}: {remark}" for test, more, remark in notes.grouped(remarks)]


def _table(results: Sequence[Result], titles: Sequence[str]) -> list[str]:
    columns = [n for n in (*TIMES, *TOKEN_TIMES) if any(n in r.metrics for r in results)]
    if any("ops" in result.metrics and WALL not in result.metrics for result in results):
        planned = all(result.plan for result in results)
        columns += ["kernels", "flops", "plan_bytes"] if planned else ["ops", "flops", "traffic"]
        columns += [COMPILE_CALLS] if any(COMPILE_CALLS in r.metrics for r in results) else []
    catches = any(map(metrics.sensitivity, results))
    rows = [
        (
            printable(title),
            *(_cell(name, result.metrics.get(name)) for name in columns),
            *([metrics.sensitivity(result)] if catches else []),
            _verdict(result, columns),
        )
        for title, result in zip(titles, results, strict=True)
    ]
    headers = ("test", *columns, *(["would catch"] if catches else []), "verdict")
    return tabulate(rows, headers, disable_numparse=True).splitlines() if rows else []


def _cell(name: str, metric: Metric | None) -> str:
    if metric is None:
        return ""
    cells = metrics.cells(name, metric)
    return f"{cells.now} {cells.change}".strip() + cells.label.removeprefix(name)


def _verdict(result: Result, columns: Sequence[str]) -> str:
    """A verdict names the metric that decided it, where the table has no column for that."""
    verdict = result.verdict + (" (accepted)" if result.accepted else "")
    lead = metrics.leading(result)
    if lead and lead[0] not in columns and lead[1].verdict in (*SLOW, "improved"):
        cells = metrics.cells(*lead)
        return f"{verdict}: {cells.label} {cells.change or cells.now}"
    return verdict


def _predictions(title: str, result: Result) -> list[str]:
    """Set each kernel's time on the card beside the compiler's prediction for it."""
    rows = [
        (
            kernel.name,
            format_count(kernel.calls),
            format_ms(kernel.self_ms),
            format_ms(kernel.predicted_ms),
            format_change(kernel.self_ms / kernel.predicted_ms - 1),
        )
        for kernel in result.kernels
        if kernel.predicted_ms
    ]
    headers = ("kernel", "calls", "measured", "predicted", "measured against predicted")
    table = tabulate(rows, headers, disable_numparse=True).splitlines()
    return ["", f"The kernels of {title}, per call. {notes.PREDICTION}", *table] if rows else []
