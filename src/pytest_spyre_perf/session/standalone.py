"""This module serves scripts and notebooks, with results that print themselves as tables."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from tabulate import tabulate

from .. import devices
from ..baselines.store import Store
from ..model import Run
from ..rules.metrics import COUNTS, METRICS
from ..text.errors import InputError
from ..text.quantities import format_ms, format_value, printable
from .measurements import Measurements
from .profile import Comparison, Measurement, SpyreProfile
from .session import Session
from .settings import Settings

T = TypeVar("T")
_Table = tuple[Sequence[str], Sequence[Sequence[str]]]
_DEVICES = ("auto", "spyre", "cuda", "xpu", "cpu", "meta")
_TOP_OPS = 8


@dataclass(frozen=True, repr=False)
class _Shown:
    tables: Sequence[_Table] = field(default=(), kw_only=True, compare=False)

    def __repr__(self) -> str:
        return self._as("simple")

    def _repr_html_(self) -> str:
        return self._as("html")

    def _as(self, style: str) -> str:
        tables = (tabulate(rows, head, style, disable_numparse=True) for head, rows in self.tables)
        return "\n\n".join(tables)


@dataclass(frozen=True, repr=False)
class _ShownMeasurement(_Shown, Measurement[T]):
    pass


@dataclass(frozen=True, repr=False)
class _ShownComparison(_Shown, Comparison):
    pass


class _ScriptProfile(SpyreProfile):
    """A script has no tests, so each measurement stands alone and a name may come again."""

    def __init__(self, session: Session) -> None:
        super().__init__(Measurements(session, ""))

    @contextmanager
    def _afresh(self) -> Iterator[Measurements]:
        session = self._measurements.session
        session.bench.watch.begin_test(keep_compiled=True)
        try:
            with closing(Measurements(session, "")) as self._measurements:
                yield self._measurements
        finally:
            session.bench.watch.end_test()

    def load(self, *args: Any, **kwargs: Any) -> Measurement[None]:
        with self._afresh():
            return super().load(*args, **kwargs)

    def measure(self, *args: Any, **kwargs: Any) -> Measurement[Any]:
        with self._afresh() as measurements:
            found = super().measure(*args, **kwargs)
        run = measurements.measured[-1].reading.run
        if run.error:
            raise InputError(run.error)
        return _ShownMeasurement(**vars(found), tables=list(_tables(found.name, run)))

    def compare(self, *args: Any, **kwargs: Any) -> Comparison:
        with self._afresh() as measurements:
            found = super().compare(*args, **kwargs)
        result = measurements.settled[-1].result
        times, sides = result.metrics, {"candidate": "wall", "reference": "reference"}
        rows = [(side, format_ms(times[m].value)) for side, m in sides.items() if m in times]
        rows += [("verdict", result.verdict), ("reason", result.reason)]
        head = "speed-up", f"{found.speedup:.3f}x"
        return _ShownComparison(**vars(found), tables=[(head, rows)])


def standalone(device: str = "auto") -> SpyreProfile:
    """Return a `spyre_profile` that needs no pytest run, and keeps no baseline."""
    if (kind := str(device).lower()) not in _DEVICES:
        raise InputError(f"{device!r} is not a device; choose from {', '.join(_DEVICES)}")
    root = Path.cwd()
    settings = Settings(root, root, root, device=kind)
    scratch = Path(tempfile.gettempdir())
    return _ScriptProfile(Session(settings, devices.select(kind), Store(root), lambda: scratch))


def _tables(name: str | None, run: Run) -> Iterator[_Table]:
    values = {metric: series.value for metric, series in run.timings.metrics.items()}
    if wall := run.timings.metrics.get("wall"):
        values["p95"] = wall.p95
    if run.work:
        values |= {name: most for name, (_, most) in run.work.counts.items() if name in COUNTS}
    rows = [(m, format_value(values[m], known.unit)) for m, known in METRICS.items() if m in values]
    yield (name or "per call", f"on {run.environment.device}"), rows
    entries = [
        e for e in (run.profile.entries if run.profile else ()) if e.kind in ("op", "kernel")
    ]
    if top := sorted(entries, key=lambda entry: -entry.self_ms)[:_TOP_OPS]:
        cells = [
            (printable(e.name), f"{e.calls:g}", format_ms(e.self_ms), e.inputs[:60]) for e in top
        ]
        yield ("top ops", "calls", "self time", "inputs"), cells
    elif run.work and (ops := sorted(run.work.ops, key=lambda op: -op.flops)[:_TOP_OPS]):
        cells = [
            (op.name, f"{op.calls:g}", format_value(op.flops, "FLOP"), op.inputs[:60]) for op in ops
        ]
        yield ("top ops", "calls", "work", "inputs"), cells
    if notes := [(printable(note),) for note in (run.unfit, *run.notes) if note]:
        yield ("notes",), notes
