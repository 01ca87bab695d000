"""This module holds the `spyre_profile` fixture and what it returns."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import torch

from ..gate.budget import check_name
from ..measure.request import Request
from ..measure.tokens import Tokens
from ..measure.workload import Workload
from ..model import Reading
from ..rules.metrics import TIMES, TOKEN_TIMES, WALL
from ..text.errors import InputError
from ..text.quantities import parse_count, parse_limit
from ..workers import own_copy
from .measurements import Measurements

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Measurement(Generic[T]):
    """A measurement holds what one process saw, per call. A time that was not measured is None.

    The verdict comes after the test's own assertions, and may rest on more processes.
    """

    output: T
    name: str | None = None
    wall_ms: float | None = None
    cpu_ms: float | None = None
    device_ms: float | None = None
    p95_ms: float | None = None
    first_call_ms: float | None = None
    first_token_ms: float | None = None
    per_token_ms: float | None = None


@dataclass(frozen=True)
class Comparison:
    """A comparison is the reference's time over the candidate's. With --spyre-disable it is NaN."""

    speedup: float
    interval: tuple[float, float]


class SpyreProfile:
    """This fixture measures the workloads of one test."""

    def __init__(self, measurements: Measurements) -> None:
        self._measurements = measurements
        self._tokens = Tokens(measurements.session.device.synchronize)

    @property
    def device(self) -> torch.device:
        """This is the device under test."""
        return self._measurements.session.bench.target

    @property
    def streamer(self) -> Any:
        """Pass this to transformers' `generate(streamer=...)`, and it marks each token."""
        return self._tokens

    def token(self) -> None:
        """Call this from inside a workload as each token is generated."""
        self._tokens.mark()

    def __call__(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Measure `fn(*args, **kwargs)`, and return what it returns."""
        __tracebackhide__ = True
        return self.measure(fn, args, kwargs).output

    def measure(
        self,
        fn: Callable[..., T],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        setup: Callable[[], Any] | None = None,
        warmup: int | None = None,
        iterations: int | None = None,
        grad: bool = False,
        items: float | None = None,
    ) -> Measurement[T]:
        """Measure `fn`, with the options that a plain call of the fixture has no room for.

        `name` allows several measurements in a test. `setup()` runs untimed before each call, and
        may return fresh arguments. `warmup` and `iterations` replace the stopping rules with
        counts. `items` per call gives throughput. Gradients are off unless `grad`.
        """
        __tracebackhide__ = True
        request = Request(
            replace(_workload(fn, args, kwargs, setup), tokens=self._tokens),
            _checked("warmup", warmup, parse_count),
            _checked("iterations", iterations, lambda value: parse_count(value, 1)),
            grad,
            _checked("items", items, parse_limit),
        )
        _checked("name", name, check_name)
        output, reading = self._measurements.measure(request, name)
        return _measurement(output, name, reading)

    def compare(
        self,
        candidate: Callable[..., Any],
        reference: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        min_speedup: float | None = None,
        name: str | None = None,
    ) -> Comparison:
        """Time two callables in turns, in this process. It needs no baseline."""
        __tracebackhide__ = True
        first, second = (Request(_workload(fn, args, kwargs)) for fn in (candidate, reference))
        least = _checked("min_speedup", min_speedup, parse_limit)
        _checked("name", name, check_name)
        found = self._measurements.compare(first, second, least, name)
        if found is None:
            return Comparison(math.nan, (math.nan, math.nan))
        return Comparison(1 + found.change, (1 + found.low, 1 + found.high))

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        between: str | tuple[str, str] | None = None,
    ) -> Measurement[None]:
        """Gate a trace, a Tracy report or another tool's results.

        `between` is two signposts, or one span.
        """
        __tracebackhide__ = True
        _checked("name", name, check_name)
        return _measurement(
            None, name, self._measurements.load(own_copy(Path(path).absolute()), between, name)
        )


def _workload(
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None,
    setup: Callable[[], Any] | None = None,
) -> Workload:
    if not callable(fn):
        raise InputError(
            f"the workload is a {type(fn).__name__}, so it was probably called already; "
            "write spyre_profile(model, x), not spyre_profile(model(x))"
        )
    if not isinstance(args, tuple | list):
        raise InputError(f"args is a {type(args).__name__}, not a tuple; write args=(x,)")
    if not isinstance(kwargs, Mapping | None):
        raise InputError(f"kwargs is a {type(kwargs).__name__}; give a dict")
    if setup is not None and not callable(setup):
        raise InputError(f"setup is a {type(setup).__name__}; give a function, without calling it")
    return Workload(fn, tuple(args), dict(kwargs or {}), setup)


def _checked(keyword: str, value: object, parse: Callable[[object], T]) -> T | None:
    try:
        return None if value is None else parse(value)
    except InputError as error:
        raise InputError(f"{keyword}: {error}") from None


def _measurement(output: T, name: str | None, reading: Reading | None) -> Measurement[T]:
    if reading is None:
        return Measurement(output, name)
    run = reading.run
    metrics = run.timings.metrics
    values = (metrics[m].value if m in metrics else None for m in (*TIMES, *TOKEN_TIMES))
    wall, cpu, device, first, each = values
    p95 = metrics[WALL].p95 if WALL in metrics else None
    return Measurement(output, name, wall, cpu, device, p95, run.first_call_ms, first, each)
