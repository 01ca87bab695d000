"""Results as one page that works offline."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..model import VERDICTS, Metric, Results
from ..text import quantities
from . import causes, charts, markdown, metrics, notes, sweeps, text
from .artifacts import link
from .pages import render_page
from .plan_columns import read_hunks

CHARTED = 100
"""This many results get charts, worst first. Each adds up to 50 KB to the page."""

_UNFOLDED = 5
_GAUGE_ZERO = 35.0


@dataclass(frozen=True)
class _Gauge:
    """A change, its interval and the most that is allowed, as percentages of a cell's width."""

    zero: float
    change: float
    low: float
    high: float
    allowed: float


def render(results: Results, *, page: Path, start: Path) -> str:
    """Return the page to be saved at `page`. Relative artifact paths are relative to `start`."""
    ordered = text.worst_first(results.results)
    found = Counter(result.verdict for result in ordered)
    return render_page(
        "report.html",
        run=results,
        entries=list(zip(markdown.titles(ordered), ordered, strict=True)),
        counts={verdict: found[verdict] for verdict in VERDICTS if found[verdict]},
        sweeps=sweeps.sweeps(ordered)[:CHARTED],
        charted=CHARTED,
        unfolded=_UNFOLDED,
        causes=causes,
        charts=charts,
        markdown=markdown,
        metrics=metrics,
        notes=notes,
        quantities=quantities,
        text=text,
        gauge=_gauge,
        builtins=msgspec.to_builtins,
        link=lambda artifact: link(start / artifact, page),
        hunks=lambda artifact: read_hunks(start / artifact),
    )


def _gauge(metric: Metric) -> _Gauge | None:
    """Every gauge has no change at the same place, and a scale of its own that fits its row."""
    if metric.verdict == "over-budget" and metric.limit and metric.value > metric.limit:
        change = low = high = (metric.raw or metric.value) / metric.limit - 1
        allowed = 0.0
    elif metric.change is None or metric.tolerance is None:
        return None
    else:
        change, allowed = metric.change, metric.tolerance
        low, high = metric.interval or (change, change)
    reach = max(
        each / (96 - _GAUGE_ZERO) if each > 0 else -each / (_GAUGE_ZERO - 4)
        for each in (low, high, change, 2 * (allowed or 0.05))
        if math.isfinite(each)
    )
    places = (_GAUGE_ZERO + each / reach for each in (0, change, low, high, allowed))
    return _Gauge(*(round(min(100.0, max(0.0, place)), 1) for place in places))
