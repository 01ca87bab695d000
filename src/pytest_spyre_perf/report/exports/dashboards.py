"""For Bencher, github-action-benchmark, PyTorch's benchmark database and spreadsheets."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterator

from ...model import Metric, Result, Results
from ...rules.metrics import MIB, WALL, definition
from ...text.quantities import printable
from ..markdown import titles

_TO_BENCHER = {"ms": 1e6, "s": 1e9, "MB": MIB}
"""It has no field for a unit, and means nanoseconds and bytes."""


def bencher(results: Results) -> str:
    """Bencher Metric Format. Wall time is its built-in `latency`."""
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
    return json.dumps(benchmarks, indent=1)


def github_action_benchmark(results: Results) -> str:
    """For `customSmallerIsBetter`. A file has one direction, so rates are left out."""
    rows = [
        {
            "name": f"{title} {name}",
            "unit": metric.unit,
            "value": metric.value,
            "extra": result.verdict,
        }
        for title, result, name, metric in _metrics(results)
        if not definition(name, metric.unit).higher_is_better
    ]
    return json.dumps(rows, indent=1)


def pytorch(results: Results) -> str:
    """Version 3, without the fields that its uploader adds."""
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
    """CSV, which `history add` reads too."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "commit",
            "date",
            "test",
            "name",
            "metric",
            "value",
            "unit",
            "device",
            "verdict",
            "baseline",
            "change",
        ]
    )
    for _, result, name, metric in _metrics(results):
        when = (result.commit or results.commit, result.date or results.date)
        cells = (*when, result.test, result.name, name, metric.value, metric.unit, result.device)
        more = (metric.verdict, metric.baseline, metric.change)
        writer.writerow(_as_text(c) if isinstance(c, str) else c for c in (*cells, *more))
    return text.getvalue().removesuffix("\n")


def _metrics(results: Results) -> Iterator[tuple[str, Result, str, Metric]]:
    for title, result in zip(titles(results.results), results.results, strict=True):
        for name, metric in result.metrics.items():
            if definition(name).tracked:
                yield title, result, name, metric


def _within(name: str, most: int) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return name if len(name) <= most else f"{name[: most - 11]}-{digest}"


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    return "'" * bool(re.match(r"['\s]*[=+@-]", cell)) + printable(cell)
