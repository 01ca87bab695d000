"""Passing all that a call launches to one handler: eager ops, and the steps of compiled graphs."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ....torch_private import dispatch
from ....torch_private.compiled_graphs import Graph
from ....torch_private.compiler_hooks import COMPILER
from .wrapper import KernelCode, UnreadablePlanError, Wrapper

_ALLOCATORS = ("empty_strided_cpu", "empty_strided_cuda", "empty_strided_xpu")


@dataclass(frozen=True)
class GeneratedKernel:
    """A handler is given this in place of an op."""

    code: KernelCode
    launch: Callable[..., Any] = field(compare=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.launch(*args, **kwargs)


class Launches:
    """It reads each graph's wrapper once, however many calls are watched."""

    def __init__(self) -> None:
        self.running: list[Graph] = []
        """The graph that is running now, if one is."""
        self.finished: list[tuple[Graph, bool]] = []
        """Each run of a graph in the last call, and whether it launched anything that was seen."""
        self.allocated = 0
        """The bytes that wrappers have allocated since this was last set to zero."""
        self.wrappers: dict[Graph, Wrapper] = {}
        self._handler: dispatch.OpHandler
        self._handled = 0
        self._handling = False
        self._unreadable: str | None = None

    @contextmanager
    def watch(self, handler: dispatch.OpHandler) -> Iterator[None]:
        """It raises UnreadablePlanError only at the end, so that the call itself runs whole."""
        self._handler, self.finished = handler, []
        with COMPILER.watching(self._inside), dispatch.inner_ops(self._handle):
            yield
        if self._unreadable:
            raise UnreadablePlanError(self._unreadable)

    def _handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What runs inside an op belongs to it, such as the graph behind an eager op on Spyre."""
        if self._handling:
            return op(*args, **kwargs)
        self._handling = True
        self._handled += 1
        try:
            return self._handler(op, args, kwargs)
        finally:
            self._handling = False

    @contextmanager
    def _inside(self, graph: Graph) -> Iterator[None]:
        if self._handling or not dispatch.watches_inner_ops():  # The latter is another thread.
            yield
            return
        namespace, handled = graph.namespace or {}, self._handled
        proxies = self._proxies(graph, namespace)
        originals = {name: namespace[name] for name in proxies}
        namespace |= proxies
        self.running.append(graph)
        try:
            yield
        finally:
            namespace |= originals
            self.finished.append((self.running.pop(), self._handled > handled))

    def _proxies(self, graph: Graph, namespace: dict[str, Any]) -> dict[str, object]:
        """The dispatcher sees neither a generated kernel nor a wrapper's allocations."""
        self._unreadable = self._unreadable or graph.unreadable
        if self._unreadable or not namespace:
            return {}
        if graph not in self.wrappers:
            try:
                self.wrappers[graph] = Wrapper(graph.source, graph.nodes)
            except UnreadablePlanError as error:
                self._unreadable = str(error)
                return {}
        proxies: dict[str, object] = {
            name: functools.partial(self._allocate, namespace[name])
            for name in _ALLOCATORS
            if name in namespace
        }
        for name, code in self.wrappers[graph].kernels.items():
            real = namespace[name]
            proxies[name] = _Launcher(
                GeneratedKernel(code, getattr(real, "run", real)), self._handle
            )
        return proxies

    def _allocate(self, allocate: Callable[..., Any], *args: Any) -> Any:
        tensor = allocate(*args)
        self.allocated += tensor.nbytes
        return tensor


class _Launcher:
    """A wrapper calls a C++ kernel, and the `run` method of a Triton kernel."""

    def __init__(self, kernel: GeneratedKernel, handle: dispatch.OpHandler) -> None:
        self._kernel, self._handle = kernel, handle

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._handle(self._kernel, args, kwargs)

    run = __call__
