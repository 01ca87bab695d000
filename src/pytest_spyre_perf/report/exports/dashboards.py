"""The exports for Bencher, github-action-benchmark, PyTorch's database and spreadsheets."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterator

from ...baselines.keys import machine_of
from ...history.records import series_name
from ...model import Metric, Result, Results
from ...rules.metrics import MIB, WALL, definition
from ...text.quantities import printable
from ..markdown import titles

_TO_BENCHER = {"ms": 1e6, "s": 1e9, "MB": MIB}
"""Bencher has no field for a unit, and takes times as nanoseconds and sizes as bytes."""


def bencher(results: Results, version: int = 1) -> str:
    """Write a version of the Bencher Metric Format, in which wall time is `latency`."""
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for title, _, name, metric in _metrics(results):
        scale, figures = _TO_BENCHER.get(metric.unit, 1), {"value": metric.value}
        if metric.interval and metric.baseline:
            low, high = (metric.baseline * (1 + end) for end in metric.interval)
            figures |= {"lower_value": low, "upper_value": high}
        measure = "latency" if name == WALL else _within(name, 64)
        benchmarks.setdefault(_within(title, 1024), {})[measure] = {
            key: figure * scale for key, figure in figures.items()
        }
    entries = {title: [{"measures": measures}] for title, measures in benchmarks.items()}
    return json.dumps(entries if version else benchmarks, indent=1)


def github_action_benchmark(results: Results) -> str:
    """Write a file for `customSmallerIsBetter`, which leaves out rates, where more is better."""
    rows = [
        {"name": f"{title} {name}", "unit": one.unit, "value": one.value, "extra": result.verdict}
        for title, result, name, one in _metrics(results)
        if not definition(name, one.unit).higher_is_better
    ]
    return json.dumps(rows, indent=1)


def pytorch(results: Results) -> str:
    """Write version 3 of PyTorch's records, without the fields that its uploader adds."""
    records = [
        {
            "benchmark": {"name": "spyre-perf", "extra_info": {"device": result.device or ""}},
            "model": {"name": title, "origins": ["pytest-spyre-perf"]},
            "metric": {
                "name": name,
                "benchmark_values": [metric.value],
                **({} if metric.limit is None else {"target_value": metric.limit}),
                "extra_info": {"unit": metric.unit, "verdict": metric.verdict},
            },
        }
        for title, result, name, metric in _metrics(results)
    ]
    return json.dumps(records, indent=1)


def spreadsheet(results: Results) -> str:
    """Write a CSV file, which `history add` reads too."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    text.write("commit,date,test,name,metric,value,unit,device,verdict,baseline,change,machine\n")
    for _, result, name, metric in _metrics(results):
        when = (result.commit or results.commit, result.date or results.date)
        cells = (*when, result.test, result.name, name, metric.value, metric.unit, result.device)
        machine = machine_of(result.environment).values() if result.environment else ()
        more = (metric.verdict, metric.baseline, metric.change, ", ".join(machine))
        writer.writerow(_as_text(c) if isinstance(c, str) else c for c in (*cells, *more))
    return text.getvalue().removesuffix("\n")


def _metrics(results: Results) -> Iterator[tuple[str, Result, str, Metric]]:
    for title, result in zip(titles(results.results), results.results, strict=True):
        for name, metric in result.metrics.items():
            if definition(name).tracked:
                yield title, result, series_name(name, metric), metric


def _within(name: str, most: int) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return name if len(name) <= most else f"{name[: most - 11]}-{digest}"


def _as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return printable(f"'{cell}" if re.match(r"['\s]*[=+@-]", cell) else cell)
