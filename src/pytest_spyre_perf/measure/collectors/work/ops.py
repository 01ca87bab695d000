"""This module counts the ops of one call by line, and times them."""

import inspect
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ....model import Op, StepKind
from ....stats.work import digest
from ....system.clock import CLOCK
from ....torch_private import dispatch
from . import costs
from .lines import NOWHERE, Line, UserFiles
from .storage import tensors

_MOST_SHAPES = 24
"""One op on one line keeps this many shapes. The rest, as in a long generation, share a row."""
_MOST_ROWS = 3000
_OTHER = "other shapes"
_MOST_CALLERS = 48
_BOOKKEEPING = ("aten::resolve_conj", "aten::lift_fresh", "aten::detach_", "profiler::")
_ATTENTION = "aten::scaled_dot_product_attention"
_READS_VALUES = "aten::resolve_neg"
"""This op is all that the dispatcher sees of `tolist()` and `numpy()` on the CPU."""

Shapes = tuple[tuple[torch.dtype | str, tuple[int, ...]], ...]
Watch = Callable[[dispatch.OpHandler], AbstractContextManager[None]]
"""A watch returns a context, inside which each op is passed to the handler."""
Runner = Callable[[dispatch.OpHandler], tuple[int, int]]
"""A runner makes one call with its ops passed to the handler, and returns its start and end."""


@dataclass(frozen=True)
class Step:
    """This record holds what a row of a compiled graph holds besides that of an eager op, as
    `Op` describes it."""

    kind: StepKind | None = None
    body: str = ""
    text: str = ""
    relayouts: int = 0
    parts: tuple[Op, ...] = field(default=(), compare=False)
    traits: tuple[tuple[str, str], ...] = ()


_EAGER, _UNFUSED_ATTENTION = Step(), Step(body="math")


@dataclass(slots=True)
class _Tally:
    number: int
    calls: int = 0
    cost: costs.Cost = field(default_factory=costs.Cost)
    callers: set[Line] = field(default_factory=set)
    steps: Counter[Step] = field(default_factory=Counter)
    """A row has several steps only where it stands for all the other shapes of a line."""


class OpCounter:
    """This is the handler that counts the ops of one call."""

    def __init__(self, files: UserFiles) -> None:
        self._files, self._thread = files, threading.get_ident()
        self._rows: dict[tuple[str, Line, Shapes | None, Shapes | None, Step], _Tally] = {}
        self._variants: Counter[tuple[str, Line]] = Counter()
        self._synced = self.on_card = False
        self.sequence: list[Any] = []
        """`sequence` holds each op in order, and `row_numbers` holds the row of each."""
        self.row_numbers = array("i")

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, cost = costs.facts_of(op).name, costs.Cost()
        inputs = shapes_of([*args, *kwargs.values()])
        result = self._run(op, args, kwargs, cost)
        if name == _READS_VALUES:
            name, cost.syncs = "tolist or numpy", int(not self._synced)
        if name.startswith(_BOOKKEEPING):
            self._skip(op)
            return result
        self._synced = bool(cost.syncs) and name != "tolist or numpy"
        unfused = name == _ATTENTION and dispatch.attention_falls_back(args, kwargs)
        # A card's backward pass runs on a thread with no Python, while the caller waits.
        own = threading.get_ident() == self._thread
        # A frame that a variable of its own held would keep this op's tensors alive.
        stack = self._files.stack(
            inspect.currentframe() if own else dispatch.frame_of(self._thread)
        )
        step = _UNFUSED_ATTENTION if unfused else _EAGER
        if cost.unknown:  # With no formula, a setting such as `steps=100` is all that shows growth.
            step = Step(body=digest(settings_of([*args, *kwargs.values()])))
        self._add(op, name, stack, (inputs, shapes_of([result])), cost, step)
        return result

    def _run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], cost: costs.Cost) -> Any:
        return costs.run(op, args, kwargs, cost)

    def _skip(self, op: object) -> None:
        self.sequence.append(op)
        self.row_numbers.append(-1)

    def _add(
        self,
        op: object,
        name: str,
        stack: Iterator[Line],
        shapes: tuple[Shapes, Shapes],
        cost: costs.Cost,
        step: Step,
    ) -> None:
        row = self._row(name, next(stack, NOWHERE), *shapes, step)
        if len(row.callers) < _MOST_CALLERS:
            row.callers.update(stack)
        row.calls += 1
        row.steps[step] += 1
        total = row.cost
        total.flops, total.traffic = total.flops + cost.flops, total.traffic + cost.traffic
        total.allocated, total.syncs = total.allocated + cost.allocated, total.syncs + cost.syncs
        total.size += cost.size
        total.predicted_ms += cost.predicted_ms
        self.on_card |= cost.on_card
        total.inner |= cost.inner
        total.unknown |= cost.unknown
        if op is not None:  # What runs inside another op or a bundle cannot be timed by itself.
            self.sequence.append(op)
            self.row_numbers.append(row.number)

    @property
    def size(self) -> int:
        """Return how many ops did the work."""
        return sum(row.cost.size for row in self._rows.values())

    @property
    def unknown(self) -> tuple[str, ...]:
        """Return the costly ops that have no formula for their FLOPs."""
        return tuple(sorted({name for row in self._rows.values() for name in row.cost.unknown}))

    def ops(self) -> tuple[Op, ...]:
        """Return the rows, in the order in which they first ran."""
        files = self._files
        return tuple(
            Op(
                name,
                files.source(line),
                files.code(line),
                _text(inputs),
                _text(outputs),
                row.calls,
                row.cost.flops,
                row.cost.traffic,
                row.cost.allocated,
                row.cost.syncs,
                tuple(sorted(row.cost.inner - {name})),
                tuple(sorted(map(files.source, row.callers))),
                mark=files.mark(line),
                step=step.kind,
                body=_joined(each.body for each in row.steps),
                text=_joined(each.text for each in row.steps),
                parts=step.parts,
                relayouts=sum(each.relayouts * calls for each, calls in row.steps.items()),
                traits=dict(step.traits),
                predicted_ms=row.cost.predicted_ms,
            )
            for (name, line, inputs, outputs, step), row in self._rows.items()
        )

    def _row(self, name: str, line: Line, inputs: Shapes, outputs: Shapes, step: Step) -> _Tally:
        if row := self._rows.get((name, line, inputs, outputs, step)):
            return row
        self._variants[name, line] += 1
        key: tuple[str, Line, Shapes | None, Shapes | None, Step]
        key = (name, line, inputs, outputs, step)
        if self._variants[name, line] > _MOST_SHAPES or len(self._rows) >= _MOST_ROWS:
            # Each kernel has a name of its own, so past the limit they share one for each line.
            shared = "other kernels" if step.kind == "kernel" else name
            key = (shared, line, None, None, Step(step.kind))
        return self._rows.setdefault(key, _Tally(len(self._rows)))


class OpTimer:
    """This times the counted ops over several calls, with as little as possible between them."""

    def __init__(
        self, counter: OpCounter, watch: Watch, after_each: Callable[[], None] | None
    ) -> None:
        self._counter, self._watch, self._after_each = counter, watch, after_each
        self._passes: list[np.typing.NDArray[np.float32]] = []

    def time(self, run: Runner) -> None:
        """Time one call. It is left out if its ops are not those that were counted."""
        sequence, stamps = self._timed(run)
        if sequence == self._counter.sequence:
            self._passes.append(np.diff(stamps).astype(np.float32))

    def result(self, rows: int) -> tuple[list[float], list[float], float] | None:
        """Return the milliseconds of each row's ops, of the Python before them, and of the whole
        call."""
        if not self._passes:
            return None
        # Op by op, since on a busy machine every whole call is interrupted somewhere.
        times = np.quantile(self._passes, 0.25, axis=0) / 1e6
        gap_cost, op_cost = self._own_cost_ms()
        gaps = np.maximum(times[0::2] - gap_cost, 0)
        ops = np.maximum(times[1::2] - op_cost, times[1::2] / 5)
        numbers = np.asarray(self._counter.row_numbers) + 1
        by_row = (np.bincount(numbers, t, rows + 1)[1:].tolist() for t in (ops, gaps[:-1]))
        return next(by_row), next(by_row), float(ops.sum() + gaps.sum())

    def _timed(self, run: Runner) -> tuple[list[Any], Sequence[int]]:
        sequence: list[Any] = []
        stamps, after_each = array("q"), self._after_each
        stamp, note, now_ns = stamps.append, sequence.append, CLOCK.op_ns

        def handler(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            note(op)
            stamp(now_ns())
            result = op(*args, **kwargs)
            if after_each:
                after_each()
            stamp(now_ns())
            return result

        start, end = run(handler)
        return sequence, array("q", [start]) + stamps + array("q", [end])

    def _own_cost_ms(self) -> tuple[float, float]:
        """Return what being watched adds before an op and inside it, as found on a trivial op."""
        x, count = torch.ones(1, device="cpu"), 200

        def run(handler: dispatch.OpHandler) -> tuple[int, int]:
            with self._watch(handler):
                return loop()

        def loop() -> tuple[int, int]:
            start = CLOCK.op_ns()
            for _ in range(count):
                x.add(x)
            return start, CLOCK.op_ns()

        times = np.diff(self._timed(run)[1]) / 1e6
        plain_ms = min(end - start for start, end in (loop(), loop())) / count / 1e6
        return float(np.median(times[0::2])), max(0.0, float(np.median(times[1::2])) - plain_ms)


def shapes_of(values: Sequence[Any]) -> Shapes:
    """Return the dtype and shape of each tensor among an op's arguments or results."""
    return tuple(
        (each.dtype, () if each.is_nested else tuple(each.shape)) for each in tensors(values)
    )


def settings_of(values: Iterable[object]) -> list[object]:
    """Return the arguments that can change an op's cost. A float is only ever a value to compute
    with."""
    return [value for value in values if _is_setting(value)]


def _is_setting(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return value is None or isinstance(value, int | str | torch.dtype | torch.memory_format)


def _joined(digests: Iterable[str]) -> str:
    distinct = sorted(set(digests))
    return distinct[0] if len(distinct) == 1 else digest(distinct)


def _text(shapes: Shapes | None) -> str:
    if shapes is None:
        return _OTHER
    parts = [
        f"{str(dtype).removeprefix('torch.')}[{','.join(map(str, shape))}]"
        for dtype, shape in shapes[:6]
    ]
    return ", ".join(parts) + (f" and {len(shapes) - 6} more" if len(shapes) > 6 else "")
