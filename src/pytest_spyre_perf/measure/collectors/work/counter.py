"""This module makes the extra calls in which a workload's work is counted and timed."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from msgspec.structs import replace

from ....devices import Device
from ....model import Op, Work
from ....rules.metrics import MIB
from ....stats.work import merged
from ....system.clock import CLOCK
from ....torch_private import dispatch, dynamo
from ....torch_private.compiled_graphs import Graph
from ...host.load import other_threads
from ...workload import Workload
from .holdings import TensorHoldings, as_rows
from .launches import Launches
from .lines import UserFiles
from .ops import OpCounter, OpTimer, Watch
from .python import count_python
from .steps import StepCounter, plan_counts

_TIMING_MS = 250.0
_LEAST_PASSES, _MOST_PASSES = 3, 15
_SLOW_CALL_MS = 2000.0


class WorkCounter:
    """`compiled` says that Dynamo holds code of the user's, which this workload may run."""

    def __init__(self, workload: Workload, device: Device, root: Path, *, compiled: bool) -> None:
        self._workload, self._device, self.runs_compiled_code = workload, device, compiled
        self._files = UserFiles(root)
        self._counter = OpCounter(self._files)
        self._watch: Watch = dispatch.top_level_ops
        self.elsewhere: str | None = None
        """`elsewhere` says where a part of the last count's call ran, if its ops cannot be seen
        there."""
        self.graphs: Sequence[Graph] = ()
        """`graphs` holds the compiled graphs that the last count ran."""

    @property
    def stays_on_the_host(self) -> bool:
        """Say whether the last count saw ops move data, and none touched a tensor on a card."""
        moved = any(op.traffic for op in self._counter.ops())
        return moved and not (self._counter.on_card or self.elsewhere)

    def count(self) -> Work:
        """Make one call for the Python and one for the ops. Raises UnreadablePlanError."""
        args, kwargs = self._workload.prepare()
        with no_collection(), other_threads() as first:
            calls, lines = count_python(
                self._workload.fn, args, kwargs, self._files, compiled=self.runs_compiled_code
            )
        # With --spyre-keep-compiled, what Dynamo holds may be another test's.
        self.runs_compiled_code &= any(map(dynamo.is_dynamo_wrapper, self._files))
        self._counter = counter = OpCounter(self._files)
        self._watch = dispatch.top_level_ops
        has_graphs = self.runs_compiled_code and not self._eager_stands_in
        if has_graphs or self._device.kind == "spyre":  # Spyre compiles each of its eager ops.
            launches = Launches(dispatch.inner_ops if has_graphs else dispatch.top_level_ops)
            self._counter = counter = StepCounter(self._files, launches)
            self._watch = launches.watch
        with other_threads() as second:
            self._run(counter)
        ops, plan = counter.ops(), None
        self.elsewhere = "on another thread" if first and second else self._opaque_runtime(ops)
        counts = {
            "ops": sum(op.calls for op in ops if op.step != "bundle"),
            "flops": sum(op.flops for op in ops),
            "traffic": sum(op.traffic for op in ops) / MIB,
            "allocated": sum(op.allocated for op in ops) / MIB,
            "python_calls": calls,
            "syncs": sum(op.syncs for op in ops),
        }
        if isinstance(counter, StepCounter) and (plan := counter.plan()):
            counts |= plan_counts(ops)
            self.graphs = counter.graphs
        elif has_graphs:
            # An optimizer's step also passes through Dynamo's wrapper, and runs no graph.
            self.runs_compiled_code = False
            return self.count()
        if (counter.unknown or self.elsewhere) and not counts["flops"]:
            del counts["flops"]  # A zero would say that the call does no arithmetic.
        ranges = {name: (count, count) for name, count in counts.items()}
        eager = self._eager_stands_in
        return Work(ranges, ops, lines, None, eager, counter.size, counter.unknown, plan)

    def priced(self, first: Work, call_ms: float, *, wait_for_each: bool) -> Work:
        """Count again, which shows what varies, and time each op.

        `wait_for_each` is for a card whose kernels cannot be traced.
        """
        work = self.count()
        after_each = self._device.synchronize if wait_for_each else None
        timer, whole_calls_ms = OpTimer(self._counter, self._watch, after_each), []
        passes = min(_MOST_PASSES, max(_LEAST_PASSES, int(_TIMING_MS / max(call_ms, 1e-3))))
        for _ in range(1 if call_ms > _SLOW_CALL_MS else passes):
            timer.time(self._run)
            if work.plan:
                start, end = self._run(None)
                whole_calls_ms.append((end - start) / 1e6)
        if times := timer.result(len(work.ops)):
            op_ms, gaps_ms, total_ms = times
            if work.plan:
                # Watching a graph slows its wrappers severalfold, so they are timed unwatched.
                gaps_ms = [0.0] * len(op_ms)
                total_ms = max(sum(op_ms), min(whole_calls_ms))
            rows = zip(work.ops, op_ms, gaps_ms, strict=True)
            ops = tuple(replace(op, ms=ms, gap_ms=gap_ms) for op, ms, gap_ms in rows)
            work = replace(work, ops=ops, total_ms=total_ms)
        return merged([work, first])

    def lines_at_peak(self) -> tuple[Op, ...]:
        """Return the lines whose tensors are alive at the peak of memory.

        This takes a call of its own, since following storages changes what autograd reuses.
        """
        holdings, (args, kwargs) = TensorHoldings(self._files), self._workload.prepare()
        with holdings.watching():
            self._workload.fn(*args, **kwargs)
        return as_rows(holdings.at_peak(), self._files)

    def _opaque_runtime(self, ops: Sequence[Op]) -> str | None:
        """Some of torch's runtimes launch their kernels without going through its dispatcher."""
        if any(map(dynamo.runs_a_package, self._files)):
            return "in an AOTInductor package"
        if any(op.name == "aten::to_mkldnn" for op in ops):
            return "in MKL-DNN's own layout"
        return None

    @property
    def _eager_stands_in(self) -> bool:
        """The compiler generates nothing for the meta device, so it has no plan there."""
        return self.runs_compiled_code and self._device.kind == "meta"

    def _run(self, handler: dispatch.OpHandler | None) -> tuple[int, int]:
        args, kwargs = self._workload.prepare()
        fn, synchronize = self._workload.fn, self._device.synchronize
        if synchronize:
            synchronize()
        with ExitStack() as stack:
            stack.enter_context(no_collection())
            if self._eager_stands_in:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            if handler:
                stack.enter_context(self._watch(handler))
            start = CLOCK.op_ns()
            fn(*args, **kwargs)
            return start, CLOCK.op_ns()


@contextmanager
def no_collection() -> Iterator[None]:
    """Hold off the garbage collector, which would run the finalisers of other code."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
