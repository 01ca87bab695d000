"""Adding a result's recent past to it, for its failure and its pull-request comment."""

from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ..model import Result
from ..text.errors import InputError
from ..text.quantities import format_value
from .records import place_of, series_name
from .series import RECENT, History, TimeSeries, sparkline, variant
from .store import HistoryStore


class Trends:
    """The trends of one store, which is read when the first trend is asked for."""

    def __init__(self, place: str, start: Path) -> None:
        self._place, self._start = place, start

    def added(self, result: Result) -> Result:
        """Add the trend of the metric that decided a result. A broken store only adds a note."""
        if isinstance(self._series, str):
            return replace(result, notes=(*result.notes, f"no trend is shown: {self._series}"))
        key, shown = place_of(result)
        here = {*key.split(", "), *(variant(field, shown) for field in shown)}
        ordered = sorted(
            result.metrics.items(),
            key=lambda pair: (pair[1].verdict == "ok", pair[1].source != "predicted"),
        )
        for name, metric in ordered:
            for series in self._series.get(
                (result.test, result.name, series_name(name, metric)), ()
            ):
                if here.issuperset(series.of.key.split(", ")):
                    return replace(result, trend=_trend(series, metric.value))
        return result

    @cached_property
    def _series(self) -> dict[tuple[object, ...], list[TimeSeries]] | str:
        found: dict[tuple[object, ...], list[TimeSeries]] = {}
        try:
            for series in History(HistoryStore(self._place, self._start)).series:
                found.setdefault(series.of[:3], []).append(series)
        except InputError as error:
            return str(error)
        return found


def _trend(series: TimeSeries, now: float) -> str:
    recent = series.values[-RECENT:].tolist()
    bars = sparkline([*recent, now])
    low, high = (format_value(each(recent), series.of.unit) for each in (min, max))
    runs = f"{len(recent)} runs" if len(recent) > 1 else "run"
    return f"{series.of.metric} {bars[:-1]} {bars[-1]} (the last {runs}, {low} to {high}; then now)"
