"""This module holds the private names of torch's profiler."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from .patching import replaced


def profiler_running() -> bool:
    """Say whether a torch profiler is on in this thread."""
    return bool(torch._C._autograd._profiler_enabled())


@contextmanager
def profiler_start_replaced(replacement: Any) -> Iterator[None]:
    """Call `replacement` where a profiler would start."""
    with replaced(torch.autograd.profiler.profile, "_prepare_trace", replacement):
        yield


@contextmanager
def inductor_left_unloaded() -> Iterator[None]:
    """A profiler that starts would import Inductor to read one setting."""
    lazy: set[str] = vars(torch).get("_lazy_modules", set())
    hidden = lazy & {"_inductor"}
    lazy -= hidden
    try:
        yield
    finally:
        lazy |= hidden


def recorded_as_op(name: str) -> AbstractContextManager[Any]:
    """Mark a span as `record_function` does, at a tenth of the cost, and list it among the ops."""
    span: AbstractContextManager[Any] = torch._C._profiler._RecordFunctionFast(name)
    return span
