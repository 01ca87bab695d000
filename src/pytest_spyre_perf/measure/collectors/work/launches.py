"""This module passes a call's eager ops, and the steps of its compiled graphs, to one handler."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....torch_private import dispatch
from ....torch_private.compiled_graphs import Graph
from ....torch_private.compiler_hooks import COMPILER
from ....traces.names import kernel_name
from .bundles import back_end_input
from .ops import Watch
from .wrapper import KernelCode, UnreadablePlanError, Wrapper

_ALLOCATORS = (
    "empty_strided_cpu",
    "empty_strided_cuda",
    "empty_strided_xpu",
    "spyre_empty_with_layout",
)


@dataclass(frozen=True)
class GeneratedKernel:
    """A handler is given this in place of an op."""

    code: KernelCode
    launch: Callable[..., Any] = field(compare=False)
    traced_as: str = ""
    """`traced_as` is a Spyre kernel's name in a trace."""
    back_end_input: str = ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.launch(*args, **kwargs)


class Launches:
    """This reads each graph's wrapper once, however many calls are watched."""

    def __init__(self, watch_ops: Watch) -> None:
        self._watch_ops, self._thread = watch_ops, threading.get_ident()
        self.inside_ops: Callable[[Graph, GeneratedKernel], None] = lambda *_: None
        """`inside_ops` is told of each kernel that an op launches, as every eager op on Spyre
        does."""
        self._kernels: dict[Graph, dict[str, GeneratedKernel]] = {}
        self.running: list[Graph] = []
        """`running` holds the graph that is running now, if one is."""
        self.finished: list[tuple[Graph, bool]] = []
        """`finished` holds each run of a graph in the last call, and whether it launched
        anything that was seen."""
        self.allocated = 0
        """`allocated` counts the bytes that wrappers have allocated since it was last set to
        zero."""
        self.wrappers: dict[Graph, Wrapper] = {}
        self._handler: dispatch.OpHandler
        self._handled = 0
        self._handling = False
        self._unreadable: str | None = None

    @contextmanager
    def watch(self, handler: dispatch.OpHandler) -> Iterator[None]:
        """Watch one call. UnreadablePlanError is raised only at the end, so that the call runs
        whole."""
        self._handler, self.finished = handler, []
        with COMPILER.watching(self._inside), self._watch_ops(self._handle):
            yield
        if self._unreadable:
            raise UnreadablePlanError(self._unreadable)

    def _handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What runs inside an op belongs to it, such as the graph behind an eager op on Spyre."""
        if self._handling:
            if isinstance(op, GeneratedKernel):
                self.inside_ops(self.running[-1], op)
            return op(*args, **kwargs)
        self._handling = True
        self._handled += 1
        try:
            return self._handler(op, args, kwargs)
        finally:
            self._handling = False

    @contextmanager
    def _inside(self, graph: Graph) -> Iterator[None]:
        in_spyre_op = self._handling and "spyre_empty_with_layout" in (graph.namespace or ())
        on_this_thread = threading.get_ident() == self._thread
        # A backward pass on another thread inherits the watching of ops, and other threads do not.
        watched = not self._handling and dispatch.watches_inner_ops()
        if not (watched or (in_spyre_op and on_this_thread)):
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
            codes = self.wrappers[graph].kernels.items()
            self._kernels[graph] = {name: _kernel(code, namespace[name]) for name, code in codes}
        proxies: dict[str, object] = {
            name: functools.partial(self._allocate, namespace[name])
            for name in _ALLOCATORS
            if name in namespace and not self._handling
        }
        for name, kernel in self._kernels[graph].items():
            proxies[name] = _Launcher(kernel, self._handle)
        return proxies

    def _allocate(self, allocate: Callable[..., Any], *args: Any) -> Any:
        tensor = allocate(*args)
        self.allocated += tensor.nbytes
        return tensor


def _kernel(code: KernelCode, built: Any) -> GeneratedKernel:
    launch = getattr(built, "run", built)
    if not code.bundled:
        return GeneratedKernel(code, launch)
    traced_as = kernel_name(getattr(built, "profiler_event_name", None) or code.name)
    folder = getattr(built, "code_dir", None)
    return GeneratedKernel(code, launch, traced_as, back_end_input(Path(folder)) if folder else "")


class _Launcher:
    """A wrapper calls a C++ kernel, and the `run` method of a Triton or Spyre kernel."""

    def __init__(self, kernel: GeneratedKernel, handle: dispatch.OpHandler) -> None:
        self._kernel, self._handle = kernel, handle

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._handle(self._kernel, args, kwargs)

    run = __call__
