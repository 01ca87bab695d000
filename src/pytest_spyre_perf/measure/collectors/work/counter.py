"""The extra calls of a workload in which its work is counted and timed."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from ....devices import Device
from ....model import Work
from ....rules.metrics import MIB
from ....stats.work import merged
from ....system.clock import REAL_NS
from ....torch_private import dispatch, dynamo
from ...host.load import other_threads
from ...workload import Workload
from .lines import UserFiles
from .ops import OpCounter, OpTimer
from .python import count_python

_TIMING_MS = 250.0
_LEAST_PASSES, _MOST_PASSES = 3, 15
_SLOW_CALL_MS = 2000.0


class WorkCounter:
    """`compiled` says that the user's code is, so that its ops are counted in eager calls."""

    def __init__(self, workload: Workload, device: Device, root: Path, *, compiled: bool) -> None:
        self._workload, self._device, self._compiled = workload, device, compiled
        self._files = UserFiles(root)
        self._counter = OpCounter(self._files)
        self.uses_threads = False
        """Whether other Python threads ran during both calls of the last count."""

    def count(self) -> Work:
        """Two calls: one for the ops and one for the Python."""
        args, kwargs = self._workload.prepare()
        with _no_collection(), other_threads() as first:
            calls, lines = count_python(self._workload.fn, args, kwargs, self._files)
        # With --spyre-keep-compiled, what Dynamo holds may be another test's.
        self._compiled &= any(map(dynamo.is_dynamo_wrapper, self._files))
        self._counter = counter = OpCounter(self._files)
        with other_threads() as second:
            self._run(counter)
        self.uses_threads = bool(first and second)
        ops = counter.ops()
        counts = {
            "ops": sum(op.calls for op in ops),
            "flops": sum(op.flops for op in ops),
            "traffic": sum(op.traffic for op in ops) / MIB,
            "allocated": sum(op.allocated for op in ops) / MIB,
            "python_calls": calls,
            "syncs": sum(op.syncs for op in ops),
        }
        ranges = {name: (count, count) for name, count in counts.items()}
        return Work(ranges, ops, lines, None, self._compiled, counter.size, counter.unknown)

    def priced(self, first: Work, call_ms: float, *, wait_for_each: bool) -> Work:
        """Count again, which shows what varies, and time each op.

        `wait_for_each` is for a card whose kernels cannot be traced.
        """
        work = self.count()
        if self._device.kind == "meta":
            return merged([first, work])
        timer = OpTimer(self._counter, self._device.synchronize if wait_for_each else None)
        passes = min(_MOST_PASSES, max(_LEAST_PASSES, int(_TIMING_MS / max(call_ms, 1e-3))))
        for _ in range(1 if call_ms > _SLOW_CALL_MS else passes):
            timer.time(self._run)
        if times := timer.result(len(work.ops)):
            rows = zip(work.ops, times[0], times[1], strict=True)
            ops = tuple(replace(op, ms=ms, gap_ms=gap_ms) for op, ms, gap_ms in rows)
            work = replace(work, ops=ops, total_ms=times[2])
        return merged([work, first])

    def _run(self, handler: dispatch.OpHandler) -> tuple[int, int]:
        args, kwargs = self._workload.prepare()
        fn, synchronize = self._workload.fn, self._device.synchronize
        if synchronize:
            synchronize()
        with ExitStack() as stack:
            stack.enter_context(_no_collection())
            if self._compiled:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
                handler = _compiling(handler) if self._device.kind == "spyre" else handler
            with dispatch.top_level_ops(handler):
                start = REAL_NS()
                fn(*args, **kwargs)
                return start, REAL_NS()


def _compiling(handler: dispatch.OpHandler) -> dispatch.OpHandler:
    """Spyre runs an eager op by compiling it, so inside an op Dynamo must be on."""

    def handle(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with torch.compiler.set_stance("default"):
            return handler(op, args, kwargs)

    return handle


@contextmanager
def _no_collection() -> Iterator[None]:
    """A collection would run the finalisers of other code."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
