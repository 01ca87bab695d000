"""This module keeps coverage, debuggers, other profilers and pytest's logs out of timings."""

import atexit
import functools
import gc
import logging
import os
import sys
import threading
import tracemalloc
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TextIO

import torch

from ..text.errors import InputError
from ..torch_private.profiling import profiler_running, profiler_start_replaced
from .host import heap


@contextmanager
def tracers_paused() -> Iterator[None]:
    """Switch off Python-level tracing and profiling, and put them back afterwards."""
    with ExitStack() as restore:
        if (tracer := sys.gettrace()) is not None:
            restore.callback(sys.settrace, tracer)
            sys.settrace(None)
        if (for_threads := threading.gettrace()) is not None:
            restore.callback(threading.settrace, for_threads)
            threading.settrace(None)
        profiler: Any = sys.getprofile()
        if hasattr(profiler, "disable"):  # cProfile cannot be put back with setprofile.
            restore.callback(profiler.enable)
            profiler.disable()
        elif callable(profiler):
            restore.callback(sys.setprofile, profiler)
            sys.setprofile(None)
        if monitoring := getattr(sys, "monitoring", None):
            for tool in range(6):
                if monitoring.get_tool(tool) and (events := monitoring.get_events(tool)):
                    restore.callback(monitoring.set_events, tool, events)
                    monitoring.set_events(tool, 0)
        yield


@contextmanager
def process_state_kept() -> Iterator[None]:
    """Undo what a test did to the settings that would change the next test's timings."""
    threads, grad, collecting = torch.get_num_threads(), torch.is_grad_enabled(), gc.isenabled()
    try:
        yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        torch.set_grad_enabled(grad)
        (gc.enable if collecting else gc.disable)()
        heap.trim()


def unpausable() -> str | None:
    """Describe anything that slows this process and cannot be paused without losing its data."""
    if tracemalloc.is_tracing():
        return (
            "tracemalloc is on and slows every allocation; drop -X tracemalloc or PYTHONTRACEMALLOC"
        )
    return None


def refuse_outer_profiler() -> None:
    """Raise InputError if torch's profiler is on, since starting a second empties the first."""
    if profiler_running():
        raise InputError(
            "a torch profiler is already running, and would both slow the workload and lose its "
            "trace; call spyre_profile outside `with profile()`, or use --spyre-traces=all"
        )


@contextmanager
def inner_profiler_refused() -> Iterator[None]:
    """Stop a workload that starts a profiler of its own."""

    def refuse(*_: object) -> None:
        raise InputError(
            "the workload starts a torch profiler of its own, which would be timed and would "
            "empty the trace; measure the code inside it, and use --spyre-traces=all for a trace"
        )

    with profiler_start_replaced(refuse):
        yield


@contextmanager
def logs_quietened(*, repeated: bool) -> Iterator[None]:
    """Keep torch's blank trace records out of pytest's logs, and all of a repeated call's output.

    Only pytest's own handlers are muted, so the workload still pays for what it logs and prints.
    """

    def wanted(record: logging.LogRecord) -> bool:
        return not repeated and record.name != "torch.__trace"

    with ExitStack() as restore:
        for handler in logging.root.handlers:
            if type(handler).__module__.startswith("_pytest."):
                handler.addFilter(wanted)
                restore.callback(handler.removeFilter, wanted)
        if repeated:
            restore.enter_context(redirect_stdout(_nowhere()))
        yield


@functools.cache
def _nowhere() -> TextIO:
    """Return a stream to nowhere. It stays open, since a workload may keep hold of it."""
    stream = open(os.devnull, "w", errors="replace")  # noqa: SIM115
    atexit.register(stream.close)
    return stream


@contextmanager
def undisturbed(*, grad: bool) -> Iterator[None]:
    """Set up the conditions under which every timed call runs."""
    refuse_outer_profiler()
    with tracers_paused(), torch.set_grad_enabled(grad), logs_quietened(repeated=False):
        yield


@contextmanager
def repeating() -> Iterator[None]:
    """Silence the calls after the first, which has already shown its warnings and logs."""
    with (
        warnings.catch_warnings(action="ignore"),
        inner_profiler_refused(),
        logs_quietened(repeated=True),
    ):
        yield
