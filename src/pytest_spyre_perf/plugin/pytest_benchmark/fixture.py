"""This module provides pytest-benchmark's `benchmark` fixture, measured by this plugin."""

import gc
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import pytest
import torch
from msgspec.structs import replace

from ...measure.request import Request
from ...measure.workload import Arguments, Workload
from ...model import Result
from ...report.exports.pytest_benchmark import stats
from ...session.measurements import Measurements

_HONOURED = ("group", "max_time", "min_rounds", "disable_gc")
_ALWAYS_SO = ("min_time", "calibration_precision", "warmup", "warmup_iterations")
"""These keywords are accepted in silence, since batching and warm-up already do what they ask."""
_NOTED = ("timer", "cprofile", "precision", "confidence")


class FixtureAlreadyUsed(Exception):
    """A test used the fixture twice, which pytest-benchmark does not allow either."""


class Stats(dict[str, Any]):
    """This holds statistics in seconds, to be read as `stats["mean"]` or `stats.stats.mean`."""

    @property
    def stats(self) -> SimpleNamespace:
        return SimpleNamespace(**self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stats, name)


class BenchmarkFixture:
    """The fixture follows the command line's `flags`, unless the test's marker overrules them."""

    def __init__(
        self,
        item: pytest.Item,
        measurements: Measurements,
        flags: Mapping[str, Any],
        *,
        disabled: bool,
    ) -> None:
        marker = item.get_closest_marker("benchmark")
        marked = dict(marker.kwargs) if marker else {}
        if (marker and marker.args) or marked.keys() - {*_HONOURED, *_ALWAYS_SO, *_NOTED}:
            known = ", ".join((*_HONOURED, *_ALWAYS_SO, *_NOTED))
            raise ValueError(f"the benchmark marker takes only these keywords: {known}")
        self._measurements, self._options, self._used = measurements, {**flags, **marked}, False
        self._notes = tuple(
            f"the benchmark marker's {name} has no effect here"
            for name in _NOTED
            if marked.get(name)
        )
        callspec: Any = getattr(item, "callspec", None)
        self.name, self.fullname, self.group = item.name, item.nodeid, marked.get("group")
        self.param: str | None = callspec and callspec.id
        self.params: dict[str, Any] | None = callspec and callspec.params
        self.disabled = disabled
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self.cleanup = ExitStack()

    @property
    def enabled(self) -> bool:
        """Say whether calls are measured."""
        return not self.disabled

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Measure a function, and return what it returns."""
        __tracebackhide__ = True
        return self._measure(Workload(function_to_benchmark, args, kwargs), None)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Measure `target`, keeping `rounds` samples in `stats`. The verdict may take more."""
        __tracebackhide__ = True
        counts = {"rounds": (rounds, 1), "warmup_rounds": (warmup_rounds, 0)}
        for name, (count, least) in (counts | {"iterations": (iterations, 1)}).items():
            if not isinstance(count, int) or count < least:
                raise ValueError(f"{name} must be an int of {least} or more")
        if setup and iterations > 1:
            raise ValueError("setup runs before every call, so iterations must be 1")
        given: Arguments = (tuple(args), dict(kwargs or {}))
        pending: list[Arguments] = []

        def finish() -> None:
            if teardown and pending:
                teardown(*pending[0][0], **pending.pop()[1])

        def prepare() -> Arguments:
            finish()
            if (fresh := setup and setup()) and any(given):
                raise TypeError("setup returns the arguments, so args and kwargs cannot be given")
            pending[:] = [(tuple(fresh[0]), dict(fresh[1])) if fresh else given]
            return pending[0]

        try:
            return self._measure(
                Workload(target, *given, prepare if setup or teardown else None), rounds
            )
        finally:
            finish()

    def weave(self, target: Any, **kwargs: Any) -> None:
        """Measure `target` when it is next called. It needs aspectlib."""
        import aspectlib

        def aspect(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **keywords: self(function, *args, **keywords)

        self.cleanup.callback(aspectlib.weave(target, aspect, **kwargs).rollback)

    patch = weave

    def describe(self, result: Result) -> Result:
        """Add the group to a result, with as much of `extra_info` as JSON can hold."""
        text = json.dumps(self.extra_info, default=repr, skipkeys=True)
        extra_info = json.loads(text, parse_constant=str)
        return replace(result, group=self.group and str(self.group), extra_info=extra_info)

    def _measure(self, workload: Workload, rounds: int | None) -> Any:
        __tracebackhide__ = True
        if self._used:
            raise FixtureAlreadyUsed(
                "the benchmark fixture can be used once in a test; split the test, or call "
                "spyre_profile.measure(name=) for each workload"
            )
        self._used, options = True, self._options
        if self.disabled:
            return workload.call()
        request = Request(
            workload,
            grad=torch.is_grad_enabled(),
            least_samples=rounds or int(options["min_rounds"] or 0),
            max_time_s=options["max_time"] and float(options["max_time"]),
            notes=self._notes,
            lenient=True,
        )
        with ExitStack() as stack:
            if options["disable_gc"] and gc.isenabled():
                stack.callback(gc.enable)
                gc.disable()
            output, reading = self._measurements.measure(request, None)
        if reading:
            samples_ms = reading.run.samples_ms or [reading.run.first_call_ms or 0]
            kept = samples_ms[-rounds:] if rounds else samples_ms
            about = {"name": self.name, "fullname": self.fullname, "extra_info": self.extra_info}
            self.stats = Stats(stats([ms / 1e3 for ms in kept]), group=self.group, **about)
        return output
