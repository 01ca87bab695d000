"""The HTML report's charts, each as an SVG element to put in the page."""

import io
import itertools
import math
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..model import Bar, Peaks, Rate
from ..text.quantities import format_ms, printable

_INK, _RULE, _NOW, _BEFORE = "#59636e", "#d8dee4", "#2f6fde", "#8c959f"
_THEMED = {_INK: "var(--muted)", _RULE: "var(--rule)", _NOW: "var(--now)"}
"""Colours that the page replaces, so that charts follow its light or dark theme."""

_LINES = (_NOW, "#d9822b", "#2da08a", "#a464d8")
_LANES = {
    "host": ("#b6d0f7", "#c9c4f3", "#a9dcec", "#cfdcf0", "#9fc0f0"),
    "device": ("#f7c98b", "#f3b08f", "#eedc94", "#f5bdb4"),
}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "text.color": _INK,
    "axes.edgecolor": _RULE,
    "axes.labelcolor": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.6,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "legend.frameon": False,
    "legend.handlelength": 1.0,
    "legend.borderaxespad": 0.1,
}
_BINS = 56
_MOST_POINTS = 300
_MOST_DEPTH = 8
_ROW = 20
_LETTER = 6.0
"""The width of a letter on the timeline, on the generous side: the browser picks the font."""

_serial = itertools.count()


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this. It sets aside the user's matplotlib settings, and then restores them."""
    with warnings.catch_warnings(), matplotlib.style.context(["default", _STYLE]):
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.simplefilter("ignore")
        yield


def distributions(samples_ms: Sequence[float], quantiles_ms: Sequence[float]) -> Markup | None:
    """Histograms of this run's samples and of the baseline, which keeps only quantiles."""
    now, before = np.sort(_finite(samples_ms)), np.sort(_finite(quantiles_ms))
    sides = [side for side in (("baseline", before, _BEFORE), ("now", now, _NOW)) if side[1].size]
    if not sides:
        return None
    # One stray sample would squeeze all the others into a single bin.
    low = min(values[0] for _, values, _ in sides)
    high = max(np.quantile(values, 0.95, method="lower") for _, values, _ in sides)
    margin = max(0.08 * (high - low), 0.005 * high, 1e-9)
    edges = np.linspace(max(0, low - margin), high + 2 * margin, _BINS + 1)
    figure, axes = _figure(520, 200, left=14)
    for name, values, colour in sides:
        if values is before and values.size > 1:
            shares = np.diff(np.interp(edges, values, np.linspace(0, 1, values.size)))
        else:
            shares = np.histogram(values, edges)[0] / values.size
        median = float(np.median(values))
        label = f"{name}, median {format_ms(median)}"
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.7, linewidth=0, label=label)
        axes.axvline(median, color=colour, linewidth=1, linestyle=(0, (3, 2)))
    axes.set_xlim(edges[0], edges[-1])
    axes.set_yticks([])
    _time_axis(axes, edges[-1], ticks=5)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return _svg(figure, "Distribution of wall time per call")


def warm_up(warmup_ms: Sequence[float], samples_ms: Sequence[float]) -> Markup | None:
    """Each call in order: the warm-up, and then the samples that it led to."""
    warm, timed = _finite(warmup_ms), _finite(samples_ms)
    if not warm.size:
        return None
    figure, axes = _figure(520, 200, left=62)
    # Each phase has a fixed part of the width, or a short warm-up would vanish beside the samples.
    for name, values, start, colour in (("warm-up", warm, 0, _LINES[1]), ("timed", timed, 1, _NOW)):
        if values.size:
            shown = values[:: math.ceil(values.size / _MOST_POINTS)]
            places = start + np.linspace(0.02, 0.98, shown.size)
            label = f"{name}, {values.size} sample{'s' * (values.size > 1)}"
            marker = "." if shown.size < 40 else ""
            axes.plot(places, shown, color=colour, linewidth=1.2, marker=marker, label=label)
    every = np.concatenate([warm, timed])
    if every.max() > 12 * every.min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=5))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.1 * every.max() or 1)
        axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda ms, _: format_ms(ms) if ms else "0"))
    axes.set_xticks([])
    axes.grid(axis="y")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return _svg(figure, "Wall time of each call, in order")


def timeline(events: Sequence[Bar], culprits: Sequence[str] = ()) -> Markup | None:
    """One call, host above device, with the events named in `culprits` outlined."""
    bars = [
        b for b in events if b.depth < _MOST_DEPTH and math.isfinite(b.start_ms + b.duration_ms)
    ]
    if not bars:
        return None
    start = min(0, *(bar.start_ms for bar in bars))
    end = max(start + 1e-6, *(bar.start_ms + bar.duration_ms for bar in bars))
    tops, rows = {}, 0.0
    for lane in _LANES:
        if depths := [bar.depth for bar in bars if bar.lane == lane]:
            tops[lane], rows = rows, rows + max(depths) + 1.5
    width, left = 1080, 52
    figure, axes = _figure(width, round(rows * _ROW) + 32, left=left, top=6)
    scale = (width - left - 24) / (end - start)
    boxes, fills = [], []
    for bar in bars:
        x, y = bar.start_ms, tops[bar.lane] + bar.depth
        right = x + max(bar.duration_ms - 0.6 / scale, 0.6 / scale)
        boxes.append([(x, y), (right, y), (right, y + 0.9), (x, y + 0.9)])
        palette, name = _LANES[bar.lane], printable(bar.name)
        fills.append(palette[zlib.crc32(name.encode()) % len(palette)])
        letters = int((bar.duration_ms * scale - 6) / _LETTER)
        if letters >= min(len(name), 6):
            name = name if len(name) <= letters else name[: letters - 1] + "\N{HORIZONTAL ELLIPSIS}"
            axes.text(x + 3 / scale, y + 0.63, name, fontsize=10, color="#1f2328")
    collection = PolyCollection(
        boxes,
        facecolors=fills,
        edgecolors=["#cf222e" if bar.name in culprits else "none" for bar in bars],
        clip_on=False,
        antialiaseds=[True, True],  # Or matplotlib 3.8 draws a lone bar as a marker, with no URL.
    )
    collection.set_urls([f"#{index}" for index in range(len(bars))])
    axes.add_collection(collection, autolim=False)
    axes.set(xlim=(start, end), ylim=(rows - 0.4, 0))
    axes.set_yticks([top + 0.45 for top in tops.values()], list(tops))
    axes.grid(axis="x")
    _time_axis(axes, end, ticks=9)
    tips = [f"{printable(bar.name)}: {format_ms(bar.duration_ms)}" for bar in bars]
    return _svg(figure, "Timeline of one call", tips)


def roofline(rates: Sequence[Rate], peaks: Peaks | None) -> Markup | None:
    """Each op's speed against its FLOPs per byte, under what the device allows."""
    points = [(r.name, r.gflop_s / r.gb_s, r.gflop_s) for r in rates if r.gflop_s and r.gb_s]
    if not points:
        return None
    figure, axes = _figure(520, 230, left=62, top=12)
    across = [x for _, x, _ in points]
    if peaks and peaks.gflop_s and peaks.gb_s:
        ridge = peaks.gflop_s / peaks.gb_s
        roof = np.array([min(*across, ridge) / 3, ridge, max(*across, ridge) * 3])
        axes.plot(roof, np.minimum(roof * peaks.gb_s, peaks.gflop_s), color=_BEFORE, linewidth=1.4)
    for (name, x, y), colour in zip(points, itertools.cycle((*_LINES, _INK, _BEFORE))):
        axes.plot(x, y, "o", color=colour, label=printable(name.removeprefix("aten::"))[:28])
    axes.set(xscale="log", yscale="log")
    for axis, unit in ((axes.xaxis, " FLOP/B"), (axes.yaxis, " G/s")):
        axis.set_major_formatter(FuncFormatter(lambda value, _, unit=unit: f"{value:g}{unit}"))
        axis.set_minor_locator(NullLocator())
    axes.grid()
    axes.legend(loc="lower right", fontsize=10)
    return _svg(figure, "Roofline: GFLOP/s against FLOPs per byte")


def sweep(
    parameter: str,
    along: Sequence[float],
    sides: Sequence[Sequence[float]],
    unit: str,
    slow: Sequence[float],
) -> Markup:
    """The baseline's figures and this run's against a parameter, with its `slow` values marked."""
    figure, axes = _figure(520, 220, left=72)
    for name, values, colour in zip(("baseline", "now"), sides, (_BEFORE, _NOW), strict=True):
        if _finite(values).size:
            axes.plot(along, values, color=colour, linewidth=1.4, marker="o", label=name)
    for value in slow:
        axes.axvline(value, color="#cf222e", linewidth=6, alpha=0.15)
    if along[-1] > 8 * along[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    ticks = along[:: math.ceil(len(along) / 8)]
    axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(EngFormatter())
    if unit == "ms":
        axes.yaxis.set_major_formatter(FuncFormatter(lambda ms, _: format_ms(ms)))
    axes.grid(axis="y")
    title = printable(f"{unit} by {parameter}")
    axes.set_title(title[:44], loc="right", fontsize=11)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return _svg(figure, title)


def telemetry(title: str, cards: dict[str, list[tuple[float, float]]]) -> Markup:
    """One counter over time, with a line for each card."""
    figure, axes = _figure(250, 110, left=38, top=8)
    for points, colour in zip(cards.values(), itertools.cycle(_LINES)):
        times, values = zip(*points[:: math.ceil(len(points) / _MOST_POINTS)], strict=True)
        axes.plot(times, values, color=colour, linewidth=1.4, marker="." if len(times) < 20 else "")
    axes.set_ylim(0, 1.15 * max(v for points in cards.values() for _, v in points) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.yaxis.set_major_locator(MaxNLocator(2))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g} s"))
    axes.grid(axis="y")
    return _svg(figure, title)


def _finite(values: Sequence[float]) -> "np.typing.NDArray[np.float64]":
    array = np.asarray(values, dtype=np.float64)
    return array[np.isfinite(array)]


def _figure(width: int, height: int, left: int, top: int = 28) -> tuple[Figure, Axes]:
    """Sizes are in CSS pixels. Fixed margins spare the second draw that a layout engine takes."""
    figure = Figure(figsize=(width / 72, height / 72))
    box = (left / width, 26 / height, (width - left - 24) / width, (height - 26 - top) / height)
    return figure, figure.add_axes(box)


def _time_axis(axes: Axes, largest_ms: float, ticks: int) -> None:
    unit, per_ms = (
        ("s", 1e-3) if largest_ms >= 1e3 else ("ms", 1) if largest_ms >= 1 else ("us", 1e3)
    )
    axes.xaxis.set_major_locator(MaxNLocator(ticks))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ms, _: f"{ms * per_ms:.5g} {unit}"))


def _svg(figure: Figure, label: str, tips: Sequence[str] = ()) -> Markup:
    """Turn matplotlib's document into an element that can share a page with others."""
    buffer = io.StringIO()
    # Without a salt of its own, two charts with one clipping box would define the same id.
    with matplotlib.rc_context({"svg.hashsalt": str(next(_serial))}):
        figure.savefig(buffer, format="svg", transparent=True)
    body = buffer.getvalue().partition("</defs>")[2]  # What precedes is metadata and global CSS.
    body = re.sub(r"\s*(<[^>]*>)", lambda tag: _compact(tag[1]), body)
    # matplotlib has no tooltips, but it does wrap each shape that has a URL.
    body = re.sub(
        r'<a [^>]*href="#(\d+)"[^>]*>',
        lambda link: f"<g><title>{escape(tips[int(link[1])])}</title>",
        body,
    ).replace("</a>", "</g>")
    width, height = figure.get_size_inches() * 72
    opening = (
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{escape(label)}">'
    )
    return Markup(opening + body)


def _compact(tag: str) -> str:
    if tag.startswith("<g id="):  # `figure_1` and the like, which every chart would repeat.
        return re.sub(r' id="[^"]*"', "", tag)
    for colour, variable in _THEMED.items():
        tag = tag.replace(colour, variable)
    return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split()))
