"""What each chart of the HTML report shows. `templates/charts.js` draws them in the browser."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from ..model import SLOW, Metric, Result
from ..rules.metrics import WALL
from ..text.quantities import format_ms, format_number, printable
from .sweeps import Sweep

_MOST_POINTS = 120
_MOST_DEPTH = 8
_WIDE = 8
"""An axis whose values differ by more than this ratio is logarithmic."""
_AGREES = 1.1
"""Samples within this ratio of the verdict's figure are drawn as they were measured."""
_COUNTERS = {
    "pt_active_percent": ("PT array active", "%"),
    "busy_percent": ("Busy", "%"),
    "power_w": ("Power", "W"),
    "temperature_c": ("Temperature", "\N{DEGREE SIGN}C"),
    "memory_gib": ("Memory", "GiB"),
    "mem_read_gib_s": ("Memory reads", "GiB/s"),
    "mem_write_gib_s": ("Memory writes", "GiB/s"),
    "pcie_rx_gib_s": ("PCIe received", "GiB/s"),
    "pcie_tx_gib_s": ("PCIe sent", "GiB/s"),
}


class Axis(msgspec.Struct, frozen=True, omit_defaults=True):
    """An axis of a chart. The browser chooses its range and its ticks."""

    title: str
    unit: str
    log: bool = False
    from_zero: bool = False
    rows: Sequence[str] = ()
    """A timeline has these named rows in place of numbers."""


class Layer(msgspec.Struct, frozen=True):
    """One entry of a chart's legend, with its points."""

    label: str
    style: Literal["now", "baseline", "limit", "allowed", "slow", "line", "point", "bar", "cause"]
    points: Sequence[Sequence[float | str]]
    """Each is x and y. A bar is its start, its end, its row and its name."""


class Chart(msgspec.Struct, frozen=True):
    """One figure of the report."""

    title: str
    caption: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]


def of_wall_time(result: Result) -> Iterator[Chart]:
    """Yield how the times of calls are spread, and how they settled during the warm-up."""
    if not (result.charts and (wall := result.metrics.get(WALL))):
        return
    samples, factor = _at_figure(result.charts.samples_ms, wall.value)
    before, old_factor = _at_figure(result.charts.baseline_quantiles_ms, wall.baseline)
    scaled = ""
    if (factor, old_factor) != (1, 1):
        scaled = (
            " The samples are scaled to the figures of the verdict, which also allow for other "
            "processes and for the state of the machine."
        )
    if samples:
        yield _spread(wall, samples, before, scaled)
    if warm_up := [ms * factor for ms in result.charts.warmup_ms if math.isfinite(ms)]:
        first = result.metrics.get("first_call")
        caption = f"The first call took {format_ms(first.value)}, and is left out." if first else ""
        unit, per_ms = _time_unit(max(warm_up))
        numbered = [(i, ms * per_ms) for i, ms in enumerate((*warm_up, *samples), 1)]
        layers = [Layer("warm-up", "baseline", _thinned(numbered[: len(warm_up)]))]
        if samples:
            layers.append(Layer("timed", "now", _thinned(numbered[len(warm_up) :])))
        x = Axis("sample", "in order")
        y = _axis("wall time", unit, [ms for _, ms in numbered], from_zero=True)
        yield Chart("Warm-up", caption + scaled, x, y, layers)


def _spread(wall: Metric, samples: Sequence[float], before: Sequence[float], scaled: str) -> Chart:
    unit, per_ms = _time_unit(wall.value)
    percents = range(0, 100, 5)  # The slowest calls would squeeze all the others together.

    def curve(values: Sequence[float]) -> list[tuple[float, ...]]:
        return _thinned(list(zip(np.percentile(values, percents) * per_ms, percents, strict=True)))

    def upright(ms: float) -> list[tuple[float, ...]]:
        return _thinned([(ms * per_ms, 0), (ms * per_ms, 100)])

    layers = [Layer(f"now, {format_ms(wall.value)}", "now", curve(samples))]
    if before and wall.baseline:
        layers.append(Layer(f"baseline, {format_ms(wall.baseline)}", "baseline", curve(before)))
    if wall.baseline and wall.tolerance is not None:
        most = wall.baseline * (1 + wall.tolerance)
        layers.append(Layer(f"allowed, {format_ms(most)}", "allowed", upright(most)))
    if wall.limit:
        layers.append(Layer(f"limit, {format_ms(wall.limit)}", "limit", upright(wall.limit)))
    x = _axis("wall time", unit, [float(p[0]) for layer in layers for p in layer.points])
    y = Axis("calls that were faster", "%", from_zero=True)
    return Chart("Wall time per call", f"Further right is slower.{scaled}", x, y, layers)


def _at_figure(values_ms: Sequence[float], figure_ms: float | None) -> tuple[list[float], float]:
    """Scale one process's samples where they would contradict the verdict, and say by how much."""
    values = [ms for ms in values_ms if math.isfinite(ms)]
    if not (figure_ms and values and (median := statistics.median(values))):
        return values, 1
    low, high = sorted((median, statistics.fmean(values)))
    factor = 1 if low / _AGREES <= figure_ms <= high * _AGREES else figure_ms / median
    return [ms * factor for ms in values], factor


def timeline(result: Result) -> Chart | None:
    """Draw one traced call in shares of its length, since the profiler stretches its times."""
    events = result.charts.timeline if result.charts else ()
    bars = [
        b for b in events if b.depth < _MOST_DEPTH and math.isfinite(b.start_ms + b.duration_ms)
    ]
    if not bars:
        return None
    start = min(0, *(bar.start_ms for bar in bars))
    per_ms = 100 / max(1e-9, *(bar.start_ms + bar.duration_ms - start for bar in bars))
    rows = sorted({(bar.lane == "device", bar.depth, bar.lane) for bar in bars})
    blamed = {cause.name for cause in result.causes[:1]}
    layers: dict[str, list[tuple[float | str, ...]]] = {"host": [], "device": [], "top cause": []}
    for bar in bars:
        ends = (round((bar.start_ms - start + ms) * per_ms, 3) for ms in (0, bar.duration_ms))
        row = rows.index((bar.lane == "device", bar.depth, bar.lane))
        layer = "top cause" if bar.name in blamed else bar.lane
        layers[layer].append((*ends, row, printable(bar.name)))
    return Chart(
        "One call",
        "The profiler was on. Each event lies under the one that contains it.",
        Axis("share of the traced call", "%"),
        Axis("", "", rows=["" if depth else lane for _, depth, lane in rows]),
        [Layer(n, "cause" if n == "top cause" else "bar", p) for n, p in layers.items() if p],
    )


def roofline(result: Result) -> Chart | None:
    """Draw each op's speed against its FLOPs per byte, under what the device allows."""
    rates = [rate for rate in result.rates if rate.gflop_s and rate.gb_s]
    if not rates:
        return None
    layers = [
        Layer(printable(r.name)[:32], "point", _thinned([(r.gflop_s / r.gb_s, r.gflop_s)]))
        for r in rates
    ]
    caption = "To see the device's peak here, run spyre-perf doctor once."
    if (peaks := result.peaks) and peaks.gflop_s and peaks.gb_s:
        ridge = peaks.gflop_s / peaks.gb_s
        across = [ridge, *(rate.gflop_s / rate.gb_s for rate in rates)]
        corners = (min(across) / 2, ridge, max(across) * 2)
        roof = [(x, min(x * peaks.gb_s, peaks.gflop_s)) for x in corners]
        layers.append(Layer("the device's peak", "limit", _thinned(roof)))
        caption = (
            f"The device's peaks are {format_number(peaks.gflop_s)} GFLOP/s and "
            f"{format_number(peaks.gb_s)} GB/s."
        )
    x, y = Axis("work per byte moved", "FLOP/B", log=True), Axis("speed", "GFLOP/s", log=True)
    return Chart("Roofline", caption, x, y, layers)


def telemetry(result: Result) -> Iterator[Chart]:
    """Yield each of aiu-smi's counters over time, with a line for each card."""
    columns: dict[str, dict[str, list[tuple[float, float]]]] = {key: {} for key in _COUNTERS}
    for row in result.telemetry:
        for key, value in row.values.items():
            if math.isfinite(value):
                columns.setdefault(key, {}).setdefault(row.card, []).append((row.time_s, value))
    for key, cards in columns.items():
        if values := [value for points in cards.values() for _, value in points]:
            title, unit = _COUNTERS.get(key, (printable(key), ""))
            mean, peak = format_number(statistics.fmean(values)), format_number(max(values))
            layers = [Layer(f"card {printable(c)}", "line", _thinned(p)) for c, p in cards.items()]
            x, y = Axis("time in the trace", "s"), Axis("", unit or title, from_zero=True)
            yield Chart(title, f"mean {mean} {unit}, peak {peak} {unit}", x, y, layers)


def of_sweep(sweep: Sweep) -> Iterator[Chart]:
    """Yield the time and the throughput of a test against one of its parameters."""
    along = [value for value, _ in sweep.cases]
    walls = [case.metrics[WALL] for _, case in sweep.cases]
    sides: dict[Literal["now", "baseline", "limit", "slow"], list[float]] = {
        "now": [wall.value for wall in walls],
        "baseline": [wall.baseline or 0 for wall in walls],
        "limit": [wall.limit or 0 for wall in walls],
        "slow": [c.metrics[WALL].value if c.verdict in SLOW else 0 for _, c in sweep.cases],
    }
    rates = [case.metrics.get("throughput") for _, case in sweep.cases]
    items = [r.value * (w.raw or w.value) for r, w in zip(rates, walls, strict=True) if r]
    if not all(rates):  # Without items=, a call is taken to handle as many as the parameter says.
        items = [1e3 * value for value in along]
    name = printable(sweep.parameter)
    unit, per_ms = _time_unit(max(wall.value for wall in walls))
    times: list[Layer] = []
    speeds: list[Layer] = []
    for side, values in sides.items():
        label = "too slow" if side == "slow" else side
        if cases := [case for case in zip(along, values, items, strict=True) if case[1]]:
            times.append(Layer(label, side, _thinned([(x, ms * per_ms) for x, ms, _ in cases])))
            speeds.append(Layer(label, side, _thinned([(x, n / ms) for x, ms, n in cases])))
    across, per_s = _axis(name, "", along), "items/s" if all(rates) else f"{name}/s"
    yield Chart(f"Wall time by {name}", "", across, Axis("wall time", unit, from_zero=True), times)
    yield Chart(f"Throughput by {name}", "", across, Axis("speed", per_s, from_zero=True), speeds)


def _axis(title: str, unit: str, values: Iterable[float], *, from_zero: bool = False) -> Axis:
    ordered = sorted(values) or [0]
    return Axis(title, unit, ordered[-1] > _WIDE * ordered[0] > 0, from_zero)


def _time_unit(ms: float) -> tuple[str, float]:
    return ("s", 1e-3) if ms >= 1e3 else ("ms", 1) if ms >= 1 else ("us", 1e3)


def _thinned(points: Sequence[tuple[float, float]]) -> list[tuple[float, ...]]:
    """Keep few enough points, with few enough digits, that a large report stays small."""
    finite = [point for point in points if math.isfinite(sum(point))]
    kept = finite[:: math.ceil(len(finite) / _MOST_POINTS) or 1]
    return [tuple(float(f"{each:.6g}") for each in point) for point in kept]
