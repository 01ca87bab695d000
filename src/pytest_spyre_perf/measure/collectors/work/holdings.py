"""This module finds which of the user's lines allocated the memory that is in use."""

import inspect
import tracemalloc
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ....model import Op
from ....torch_private import dispatch
from ... import workload
from ..memory_level import SMALL_OBJECT
from .lines import NOWHERE, PLUGIN, Line, UserFiles
from .storage import tensors

_FRAMES = 40
"""An allocation deep inside a library must still lead back to the user's line."""
_MOST_LINES = 12


class TensorHoldings:
    """This follows each storage that an op allocates inside `watching`, until that is freed."""

    def __init__(self, files: UserFiles) -> None:
        self._files = files
        self._alive: dict[int, weakref.ref[torch.UntypedStorage]] = {}
        self._written: dict[int, tuple[weakref.ref[torch.Tensor], Line]] = {}
        """This holds the latest tensor that wrote each storage, with its line, oldest first."""
        self._events: list[tuple[Line, int]] = []
        """The events are each allocation in order, and with a negative size each release."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the tensors that are allocated in here."""
        with dispatch.inner_ops(self._on_op):
            yield

    def now(self) -> Counter[Line]:
        """Return the bytes that are still in use, by line."""
        return self._after(len(self._events))

    def history(self) -> Counter[Line]:
        """Return how many steps of autograd's history each line's tensors keep alive.

        A step counts for the line that last wrote a tensor that leads to it.
        """
        steps: Counter[Line] = Counter()
        seen = set()
        for reference, line in reversed([*self._written.values()]):
            nodes = [getattr(reference(), "grad_fn", None)]
            while nodes:
                if (node := nodes.pop()) is not None and node not in seen:
                    seen.add(node)
                    steps[line] += 1
                    nodes += [earlier for earlier, _ in node.next_functions]
        return steps

    def at_peak(self) -> Counter[Line]:
        """Return the bytes that were in use when their sum was largest, by line."""
        total = peak = end = 0
        for count, (_, size) in enumerate(self._events, 1):
            if (total := total + size) > peak:
                peak, end = total, count
        return self._after(end)

    def _after(self, events: int) -> Counter[Line]:
        held: Counter[Line] = Counter()
        for line, size in self._events[:events]:
            held[line] += size
        return held

    def _on_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if dispatch.has_wrapper_subclass(args):
            return NotImplemented  # The subclass then runs its own ops, which come back here.
        result = op(*args, **kwargs)
        given = {id(each) for _, each in _storages([*args, *kwargs.values()])}
        for tensor, storage in _storages([result]):
            key, is_new = id(storage), id(storage) not in given
            if is_new or dispatch.schema(op).is_mutable:
                line = next(self._files.stack(inspect.currentframe()), NOWHERE)
                self._written.pop(key, None)
                self._written[key] = weakref.ref(tensor), line
                if key not in self._alive:  # What was allocated earlier is followed with no size.
                    self._follow(storage, line, storage.nbytes() if is_new else 0)
        return result

    def _follow(self, storage: torch.UntypedStorage, line: Line, size: int) -> None:
        key = id(storage)

        def freed(_: object) -> None:
            del self._alive[key], self._written[key]
            self._events.append((line, -size))

        self._alive[key] = weakref.ref(storage, freed)
        self._events.append((line, size))


def _storages(values: list[Any]) -> Iterator[tuple[torch.Tensor, torch.UntypedStorage]]:
    for tensor in tensors(values):
        with suppress(RuntimeError):  # A sparse tensor has no single storage.
            yield tensor, tensor.untyped_storage()


@contextmanager
def python_heap_traced() -> Iterator[None]:
    """Switch tracemalloc on, unless the user already has."""
    if tracemalloc.is_tracing():
        yield
        return
    tracemalloc.start(_FRAMES)
    try:
        yield
    finally:
        tracemalloc.stop()


def python_holdings(files: UserFiles) -> tuple[Counter[Line], float]:
    """Return the bytes that calls allocated, by line, and the mean size of their small objects."""
    held: Counter[Line] = Counter()
    small_bytes = small_count = 0
    for group in tracemalloc.take_snapshot().statistics("traceback"):
        stack = [(frame.filename, frame.lineno) for frame in reversed(group.traceback)]
        ours = {file for file, _ in stack if file.startswith(PLUGIN)}
        # A call's stack leads through the workload, or is cut short before it gets there.
        in_a_call = workload.__file__ in ours or ours <= {__file__, dispatch.__file__}
        if in_a_call and not stack[0][0].startswith(PLUGIN):
            held[next((line for line in stack if files[line[0]]), NOWHERE)] += group.size
            if group.size <= SMALL_OBJECT * group.count:
                small_bytes, small_count = small_bytes + group.size, small_count + group.count
    return held, small_bytes / max(1, small_count)


def as_rows(held: Mapping[Line, float], files: UserFiles) -> tuple[Op, ...]:
    """Return a row for each of the lines that hold the most, largest first."""
    largest = sorted((line for line in held if line[0] and held[line] > 0), key=lambda x: -held[x])
    return tuple(
        Op("memory", files.source(x), files.code(x), allocated=round(held[x]), mark=files.mark(x))
        for x in largest[:_MOST_LINES]
    )
