"""A result's recent past, for its failure and its pull-request comment."""

from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ..model import Result
from ..text.errors import InputError
from .records import key_of
from .series import History, TimeSeries, trend
from .store import HistoryStore


class Trends:
    """The store is read when the first trend is asked for."""

    def __init__(self, place: str, start: Path) -> None:
        self._place, self._start = place, start

    def added(self, result: Result) -> Result:
        """With the trend of the metric that decided it. A store's fault changes no verdict."""
        if isinstance(self._series, str):
            return replace(result, notes=(*result.notes, f"no trend is shown: {self._series}"))
        for name, metric in sorted(result.metrics.items(), key=lambda m: m[1].verdict == "ok"):
            if series := self._series.get((result.test, result.name, name, key_of(result))):
                return replace(result, trend=trend(series, metric.value))
        return result

    @cached_property
    def _series(self) -> dict[tuple[object, ...], TimeSeries] | str:
        try:
            return {s.of[:4]: s for s in History(HistoryStore(self._place, self._start)).series}
        except InputError as error:
            return str(error)
