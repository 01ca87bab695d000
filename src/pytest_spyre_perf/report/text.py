"""Results as plain text: the failure, the summary and the op table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from ..model import SLOW, VERDICTS, Cause, Compilation, Metric, Profile, Rate, Result, Results, Work
from ..rules.metrics import COMPILE_CALLS, DEVICE, METRICS, TIMES, TOKEN_TIMES, WALL, definition
from ..text.quantities import format_change, format_ms, format_number, format_value, printable
from . import sweeps
from .plan_overview import plan_overview

GENERATED_CODE = "output_code"
"""Among a result's artifacts, the folder with the code of each compiled graph."""
_MANY = 100_000
"""The change of a count this large says more as a percentage."""
_CAUSES_SHOWN = 3
_MOST_BASELINES = 20
_QUIET = ("ok", "recorded")


def label(result: Result) -> str:
    """The test's id, and the measurement's name where it has one."""
    return result.test if result.name is None else f"{result.test} ({result.name})"


def worst_first(results: Sequence[Result]) -> list[Result]:
    """Failures, then by verdict, then by the size of the change."""

    def rank(result: Result) -> tuple[bool, int, float]:
        changes = [m.change or 0 for m in result.metrics.values() if m.tolerance is not None]
        return not result.failed, VERDICTS.index(result.verdict), -max(changes, default=0)

    return sorted(results, key=rank)


def counts(results: Sequence[Result]) -> str:
    """`1 regressed, 4 ok`."""
    found = Counter(result.verdict for result in results)
    return ", ".join(f"{found[v]} {v}" for v in VERDICTS if found[v]) or "nothing measured"


def metric_label(name: str, metric: Metric) -> str:
    """An estimate is never shown without saying so."""
    return name + _source(metric)


def _source(metric: Metric) -> str:
    return f" ({metric.source})" if metric.source in ("estimated", "predicted") else ""


def metric_cells(name: str, metric: Metric) -> tuple[str, str, str, str, str]:
    """Label, value, baseline, change and verdict. An ungated metric shows no verdict."""
    gated = metric.tolerance is not None or metric.limit is not None
    limit = "" if metric.limit is None else f" (limit {format_value(metric.limit, metric.unit)})"
    return (
        metric_label(name, metric),
        format_value(metric.value, metric.unit),
        "" if metric.baseline is None else format_value(metric.baseline, metric.unit),
        _change(metric),
        metric.verdict + limit if gated else "",
    )


def describe_cause(cause: Cause) -> str:
    """On one line, with its place."""
    return _effect(cause) + (f"; at {cause.source}" if cause.source else "")


def _effect(cause: Cause) -> str:
    """`aten::clone   new, 24 calls   +390 us (83% of the change)`."""
    name = "python (outside any op)" if cause.kind == "python" else cause.name
    if cause.kind in ("kernel", "module", "span"):
        name = f"{cause.kind} {name}"
    cost = f"{'+' * (cause.change_ms > 0)}{format_ms(cause.change_ms)}" if cause.change_ms else ""
    share = "" if cause.share is None else f" ({cause.share:.0%} of the change)"
    parts = (name, what_changed(cause), (cost + share).strip())
    return "   ".join(filter(None, parts))


def what_changed(cause: Cause) -> str:
    """`new, 2 calls`, `3 -> 6 calls` or `float32 -> float64`."""
    if not cause.calls or cause.kind == "python":
        return cause.detail
    before, after = (round(calls, 1) for calls in cause.calls)
    calls = f"{after:g} call{'' if after == 1 else 's'}"
    if not before or not after:
        return f"new, {calls}" if after else "vanished"
    old, new = cause.inputs or ("", "")
    changes = [f"{before:g} -> {calls}"] * (before != after)
    if old and new and old != new:
        types = [", ".join(dict.fromkeys(re.findall(r"(\w+)\[", side))) for side in (old, new)]
        changes.append(" -> ".join(types if types[0] != types[1] else (old, new)))
    return ", ".join(changes) or f"{calls} as before"


def leading_causes(result: Result) -> list[Cause]:
    """The few worth reading first: the top ops or kernels, and where in the model they are."""
    places = [cause for cause in result.causes if cause.kind in ("module", "span")]
    work = [cause for cause in result.causes if cause not in places]
    large = [cause for cause in work[1:] if (cause.share or 0) >= 0.1][:_CAUSES_SHOWN]
    # The outermost module is named by its class, and says less than any line does.
    inner = [cause for cause in places if cause.kind == "span" or not cause.name[:1].isupper()]
    return work[:1] + large + inner[:1]


def token_percentiles(result: Result) -> list[str]:
    """`per_token p50 4.10 ms, p95 5.02 ms`."""
    return [
        f"{name} p50 {format_ms(metric.p50)}, p95 {format_ms(metric.p95)}"
        for name, metric in result.metrics.items()
        if metric.p50 is not None and metric.p95 is not None
    ]


def describe_rate(rate: Rate) -> str:
    """`whole call 41.2 GFLOP/s, 9.80 GB/s`."""
    return f"{rate.name} {format_number(rate.gflop_s)} GFLOP/s, {format_number(rate.gb_s)} GB/s"


def _where(causes: Sequence[Cause]) -> Iterator[str]:
    """Each line of code once, with its causes under it."""
    for source in dict.fromkeys(cause.source for cause in causes):
        own = [cause for cause in causes if cause.source == source]
        if source:
            yield f"{source}   {own[0].code or ''}".rstrip()
        yield from ("  " * bool(source) + _effect(cause) for cause in own)


def _shown_in_a_failure(name: str, metric: Metric) -> bool:
    """The times and the price are always shown, and the rest where they are limited or moved."""
    rule = definition(name).rule
    if rule == "priced" and not metric.baseline:
        return False  # Nothing was timed.
    if metric.limit is not None or metric.verdict in SLOW or rule in ("sampled", "priced"):
        return True
    if rule == "exact":
        return metric.baseline is not None and metric.change != 0
    return name not in METRICS or name == "speedup"


def failure(result: Result, accept_from: str | None = None) -> str:
    """The message of a failed test. `accept_from` is a command that stores a CI run's results."""
    rows = [
        metric_cells(name, metric)
        for name, metric in result.metrics.items()
        if _shown_in_a_failure(name, metric)
    ]
    headers = ("", "now", "baseline", "change", "")
    align = ("left", "right", "right", "right", "left")
    table = tabulate(rows, headers, "plain", colalign=align, disable_numparse=True) if rows else ""
    details = [
        ("" if i else "where", line) for i, line in enumerate(_where(leading_causes(result)))
    ]
    details += [("tokens", line) for line in token_percentiles(result)]
    details += [("why", line) for line in result.diagnosis]
    if result.confirmed_against:
        details.append(("against", f"the baseline's own code, {result.confirmed_against[:12]}"))
    details += [("changed", line) for line in result.changed]
    details += [("trend", result.trend)] * bool(result.trend)
    details += [("note", line) for line in result.notes]
    details += dict.fromkeys(map(_attachment, result.artifacts))
    if result.command:
        records = result.verdict == "not-compared" and "--spyre-accept" not in result.command
        verb = "record" if records else "accept"
        details.append((verb, result.command))
        if accept_from and result.candidate:
            details.append(("or", accept_from))
    name = label(result).partition("::")[2] or label(result)
    blocks = [
        printable(f"{name} {result.verdict}: {result.reason}"),
        "\n".join(f"  {printable(line)}".rstrip() for line in table.splitlines()),
        "\n".join(f"  {key and key + ':':<9} {printable(text)}" for key, text in details),
    ]
    return "\n\n".join(block for block in blocks if block)


def _attachment(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    if folder.endswith(f"/{GENERATED_CODE}"):
        return "code", f"{folder}/"
    if name.endswith(".pt.trace.json"):
        return "trace", f"{path} (open at ui.perfetto.dev)"
    return "plan" if name.startswith("plan.") else "file", path


def summary(
    results: Sequence[Result], notes: Sequence[str] = (), titles: Sequence[str] = ()
) -> list[str]:
    """The table that ends a run, then all that a green test would otherwise keep to itself.

    `titles` replace the results' labels.
    """
    named = dict(zip(map(id, results), titles or map(label, results), strict=True))
    ordered = worst_first(results)
    columns = [n for n in (*TIMES, *TOKEN_TIMES) if any(n in r.metrics for r in results)]
    if any(result.metrics.keys() >= {"ops"} and WALL not in result.metrics for result in results):
        planned = all(result.plan for result in results)
        columns += ["kernels", "flops", "plan_bytes"] if planned else ["ops", "flops", "traffic"]
        columns += [COMPILE_CALLS] if any(COMPILE_CALLS in r.metrics for r in results) else []
    timed = any(map(sensitivity, results))
    rows = [
        (
            printable(named[id(result)]),
            *(_cell(result.metrics.get(name)) for name in columns),
            *([sensitivity(result)] if timed else []),
            result.verdict + (" (accepted)" if result.accepted else ""),
        )
        for result in ordered
    ]
    headers = ("test", *columns, *(["catches"] if timed else []), "verdict")
    lines = tabulate(rows, headers, disable_numparse=True).splitlines() if rows else []
    remarks: dict[str, list[Result]] = {}
    for result in ordered:
        told = result.verdict not in _QUIET or "speedup" in result.metrics
        said = [f"{result.verdict}: {result.reason}"] if told else []
        said += [f"baseline {result.replaces}"] if result.replaces else []
        said += [f"changed: {line}" for line in result.changed]
        said += [f"note: {line}" for line in result.notes]
        for remark in said:
            remarks.setdefault(remark, []).append(result)
    if remarks or notes:
        lines.append("")
    for remark, about in remarks.items():
        more = f" and {len(about) - 1} more" if len(about) > 1 else ""
        lines.append(printable(f"{named[id(about[0])]}{more}: {remark}"))
    return [
        *lines,
        *map(printable, (*plan_overview(ordered), *sweeps.remarks(ordered), *notes)),
        f"spyre-perf: {counts(results)}",
    ]


def baseline_changes(results: Results) -> list[str]:
    """What the change under review does to the baselines, with those that it loosens first."""
    lines = sorted(results.baseline_changes, key=lambda line: " loosened: " not in line)
    more = len(lines) - _MOST_BASELINES
    rest = [f"and {more} more baselines; see spyre-perf baselines diff"] if more > 0 else []
    return [f"baseline of {line}" for line in lines[:_MOST_BASELINES]] + rest


def op_table(profile: Profile) -> str:
    """Every entry of a profile, per call, costliest first."""
    rows = [
        (
            e.kind,
            printable(e.name),
            e.calls,
            e.self_ms,
            e.total_ms,
            e.device_ms,
            e.pt_util,
            e.inputs,
            e.source,
        )
        for e in sorted(profile.entries, key=lambda e: (e.kind in ("module", "span"), -e.self_ms))
    ]
    headers = (
        "kind",
        "name",
        "calls",
        "self ms",
        "total ms",
        "device ms",
        "PT %",
        "inputs",
        "source",
    )
    table = tabulate(rows, headers, floatfmt=("", "", "g", ".4f", ".4f", ".4f", ".0f"))
    return f"Per call, over {profile.calls} traced calls, with the profiler on.\n\n{table}\n"


def work_table(work: Work) -> str:
    """Every op that one call makes, by line."""
    rows = [
        (
            printable(op.source),
            op.name,
            op.calls,
            op.flops,
            op.traffic,
            op.inputs,
            printable(op.code),
        )
        for op in work.ops
    ]
    headers = ("line", "op", "calls", "FLOPs", "bytes", "inputs", "code")
    return f"The work of one call.\n\n{tabulate(rows, headers, floatfmt='.0f')}\n"


def stage_table(now: Compilation, before: Compilation | None) -> str:
    """Seconds in each stage of Dynamo and Inductor, and in each pass of Spyre's compiler."""

    def seconds(side: Compilation) -> dict[str, float]:
        return side.stages_s | {f"pass {name}": s for name, s in side.passes_s.items()}

    old = seconds(before) if before and not before.cached else {}
    rows = [(stage, s, old.get(stage)) for stage, s in seconds(now).items()]
    table = tabulate(rows, ("stage", "seconds", "baseline"), floatfmt=".3f")
    return f"Compiling took {now.seconds:.2f} s. Stages nest, so they do not add up.\n\n{table}\n"


def _change(metric: Metric) -> str:
    if metric.unit == "count" and metric.baseline is not None and metric.baseline < _MANY:
        return f"{round(metric.value - metric.baseline, 2):+.12g}"
    return "" if metric.change is None else format_change(metric.change)


def _cell(metric: Metric | None) -> str:
    if metric is None:
        return ""
    change = f" {_change(metric)}".rstrip()
    return format_value(metric.value, metric.unit) + change + _source(metric)


def sensitivity(result: Result) -> str:
    """The smallest slowdown that it would have caught."""
    metrics = [result.metrics.get(name) for name in (WALL, DEVICE)]
    least = min((m.detectable for m in metrics if m and m.detectable is not None), default=None)
    return "" if least is None else f"+{least:.0%}" if least < 10 else "nothing"
