"""Results as one page that needs neither a network nor scripts."""

import math
import statistics
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..model import SLOW, VERDICTS, Charts, Metric, Result, Results
from ..rules.metrics import WALL
from ..text import quantities
from ..text.quantities import printable
from . import markdown, sweeps, text
from .artifacts import link
from .plan_overview import plan_overview

CHARTED = 24
"""How many results get charts, worst first. Each costs about 0.1 s and up to 100 KB."""

_UNFOLDED = 5
_SWEEPS_CHARTED = 8
_TELEMETRY_CHARTED = 6
"""Telemetry takes a chart for each counter, so fewer results get them; all get its figures."""

_COUNTERS = {
    "pt_active_percent": "PT array active, %",
    "busy_percent": "Busy, %",
    "power_w": "Power, W",
    "temperature_c": "Temperature, \N{DEGREE SIGN}C",
    "memory_gib": "Memory, GiB",
    "mem_read_gib_s": "Memory reads, GiB/s",
    "mem_write_gib_s": "Memory writes, GiB/s",
    "pcie_rx_gib_s": "PCIe received, GiB/s",
    "pcie_tx_gib_s": "PCIe sent, GiB/s",
}


@dataclass(frozen=True)
class _Gauge:
    """A change and its interval against the tolerance, as percentages of a cell's width."""

    zero: float
    change: float
    low: float
    high: float
    tolerance: float | None


@dataclass(frozen=True)
class _Counter:
    """One telemetry column."""

    title: str
    cards: dict[str, list[tuple[float, float]]]
    mean: float
    peak: float


@dataclass(frozen=True)
class _Drawn:
    """The charts of one result."""

    distributions: Markup | None = None
    warm_up: Markup | None = None
    timeline: Markup | None = None
    telemetry: dict[str, Markup] = field(default_factory=dict)
    roofline: Markup | None = None


def render(results: Results, *, page: Path, start: Path) -> str:
    """The page to be saved at `page`. Relative artifact paths are relative to `start`."""
    ordered = text.worst_first(results.results)
    drawable = [
        i
        for i, r in enumerate(ordered)
        if r.telemetry or r.rates or r.charts not in (None, Charts())
    ]
    with warnings.catch_warnings(action="ignore"):  # `-W error` is not meant for matplotlib.
        drawn = _draw([ordered[index] for index in drawable[:CHARTED]])
        swept = _draw_sweeps(sweeps.sweeps(ordered)[:_SWEEPS_CHARTED])
    found = Counter(result.verdict for result in ordered)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.globals.update(
        text=text,
        wording=markdown,
        quantities=quantities,
        gauge=_gauge,
        counters=_counters,
        link=lambda artifact: link(start / artifact, page),
    )
    return environment.get_template("report.html").render(
        run=results,
        notes=[
            *plan_overview(ordered),
            *results.notes,
            *text.baseline_changes(results),
            *sweeps.remarks(ordered),
        ],
        sweeps=swept,
        outcome=markdown.outcome(results),
        counts={verdict: found[verdict] for verdict in VERDICTS if found[verdict]},
        entries=list(zip(markdown.titles(ordered), ordered, strict=True)),
        drawn=dict(zip(drawable, drawn, strict=False)),
        undrawn=len(drawable) - len(drawn),
        unfolded=_UNFOLDED,
    )


def _visible(value: object) -> object:
    return printable(value) if type(value) is str else value


def _draw(results: Sequence[Result]) -> list[_Drawn]:
    if not results:
        return []
    from . import charts

    drawn = []
    with_telemetry = 0
    with charts.styled():
        for result in results:
            data = result.charts or Charts()
            with_telemetry += bool(result.telemetry)
            counters = _counters(result) if with_telemetry <= _TELEMETRY_CHARTED else []
            drawn.append(
                _Drawn(
                    charts.distributions(data.samples_ms, data.baseline_quantiles_ms),
                    charts.warm_up(data.warmup_ms, data.samples_ms),
                    charts.timeline(data.timeline, [cause.name for cause in result.causes[:1]]),
                    {c.title: charts.telemetry(c.title, c.cards) for c in counters},
                    charts.roofline(result.rates, result.peaks),
                )
            )
    return drawn


def _draw_sweeps(found: Sequence[sweeps.Sweep]) -> list[tuple[sweeps.Sweep, Markup, Markup]]:
    if not found:
        return []
    from . import charts

    drawn = []
    with charts.styled():
        for sweep in found:
            along = [value for value, _ in sweep.cases]
            walls = [case.metrics[WALL] for _, case in sweep.cases]
            times = [[wall.baseline or math.nan for wall in walls], [w.value for w in walls]]
            # Without items=, a call is taken to handle as many as the parameter says.
            rates = [case.metrics.get("throughput") for _, case in sweep.cases]
            items = [r.value * (w.raw or w.value) for r, w in zip(rates, walls, strict=True) if r]
            unit = "items/s" if all(rates) else f"{sweep.parameter}/s"
            items = items if all(rates) else [1e3 * value for value in along]
            per_s = [
                [n / (ms or math.nan) for n, ms in zip(items, side, strict=True)] for side in times
            ]
            slow = [value for value, case in sweep.cases if case.verdict in SLOW]
            pair = (
                charts.sweep(sweep.parameter, along, *each, slow)
                for each in ((times, "ms"), (per_s, unit))
            )
            drawn.append((sweep, next(pair), next(pair)))
    return drawn


def _counters(result: Result) -> list[_Counter]:
    columns: dict[str, dict[str, list[tuple[float, float]]]] = {key: {} for key in _COUNTERS}
    for row in result.telemetry:
        for key, value in row.values.items():
            if math.isfinite(value):
                columns.setdefault(key, {}).setdefault(row.card, []).append((row.time_s, value))
    return [
        _Counter(_COUNTERS.get(key, key), cards, statistics.fmean(values), max(values))
        for key, cards in columns.items()
        if (values := [value for points in cards.values() for _, value in points])
    ]


def _gauge(metric: Metric) -> _Gauge | None:
    """Every gauge has no change at the same place, and a scale of its own that fits its row."""
    if metric.change is None or metric.interval is None or metric.unit == "x":
        return None
    low, high = metric.interval
    zero = 35.0
    reach = [
        change / (96 - zero) if change > 0 else -change / (zero - 4)
        for change in (low, high, metric.change, 2 * (metric.tolerance or 0.05))
        if math.isfinite(change)
    ]

    def place(change: float) -> float:
        return round(min(100.0, max(0.0, zero + change / max(reach))), 1)

    tolerance = None if metric.tolerance is None else place(metric.tolerance)
    return _Gauge(zero, place(metric.change), place(low), place(high), tolerance)
