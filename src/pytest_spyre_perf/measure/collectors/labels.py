"""Spans that exist in the traced pass only: nn.Modules, and Inductor's CPU kernels."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as nn_hooks

from ...text.modules import module_name
from ...torch_private.dynamo import generated_modules
from ...torch_private.profiling import recorded_as_op


class _ModuleSpans:
    """Names each module by its path from the outermost one that was called, and by its class."""

    def __init__(self, fn: object) -> None:
        self._thread = threading.get_ident()
        self._open: list[Any] = []
        self._names: dict[int, str] = {}
        self._roots: list[torch.nn.Module] = []
        owner = getattr(fn, "__self__", fn)
        if isinstance(owner, torch.nn.Module):
            self._learn(owner)

    def _learn(self, root: torch.nn.Module) -> None:
        alike = sum(type(other) is type(root) for other in self._roots)
        name = type(root).__name__ + (f"_{alike}" if alike else "")
        for path, module in root.named_modules(prefix=name if self._roots else ""):
            own = name if module is root else module_name(path, type(module).__name__, name)
            self._names.setdefault(id(module), own)
        self._roots.append(root)

    def enter(self, module: torch.nn.Module, _: object) -> None:
        if threading.get_ident() != self._thread:
            return
        # A module built anew inside each call has no name that lasts.
        if id(module) not in self._names and not self._open:
            self._learn(module)
        name = self._names.get(id(module), type(module).__name__)
        span = torch.profiler.record_function(f"nn.Module: {name}")
        self._open.append(span)
        span.__enter__()

    def leave(self, *_: object) -> None:
        if threading.get_ident() == self._thread and self._open:
            self._open.pop().__exit__(None, None, None)


@contextmanager
def modules_labelled(fn: object) -> Iterator[None]:
    """Mark each module in the trace. Compiled code must not use this: it would recompile."""
    spans = _ModuleSpans(fn)
    with (
        nn_hooks.register_module_forward_pre_hook(spans.enter),
        nn_hooks.register_module_forward_hook(spans.leave, always_call=True),
    ):
        yield


@contextmanager
def cpu_kernels_labelled() -> Iterator[None]:
    """Give fused C++ kernels a name in the trace, without changing the code that was timed."""
    kernels = [
        (module, name, kernel)
        for module in generated_modules()
        for name, kernel in vars(module).items()
        if name.startswith("cpp_") and callable(kernel)
    ]
    for module, name, kernel in kernels:
        setattr(module, name, _recorded(name, kernel))
    try:
        yield
    finally:
        for module, name, kernel in kernels:
            setattr(module, name, kernel)


def _recorded(name: str, kernel: Callable[..., object]) -> Callable[..., object]:
    def call(*args: object) -> object:
        with recorded_as_op(name):
            return kernel(*args)

    return call
