"""These hooks in Dynamo and Inductor see each compile, and each graph that runs.

They wrap functions, and use none of Inductor's custom-pass settings, which backends overwrite. Each
is put in place when torch imports its module, so a run that compiles nothing imports no compiler.
"""

import cProfile
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import ModuleType
from typing import Any

import wrapt

from . import dispatch
from .compiled_graphs import MARKER, Graph, Node, forget_expressions, fx_graph, scheduled_node
from .patching import replaced

Watcher = Callable[[Graph], AbstractContextManager[object]]
"""A watcher returns a context, which is entered around each run of a graph."""

_GRAPH = "_spyre_perf_graph"
_FRONT_END_CACHES = {
    "torch._inductor.config": ("fx_graph_cache", "fx_graph_remote_cache"),
    "torch._functorch.config": ("enable_autograd_cache", "enable_remote_autograd_cache"),
}
_THREADS_WITHOUT_BUILDING = 8
"""Code that never runs is generated for this many threads, so that it is alike on any machine."""


class CompilerHooks:
    """The hooks belong to the whole process, as the compiler's own state does."""

    def __init__(self) -> None:
        self.runs_front_end = False
        """`runs_front_end` says whether the caches are off that would replay what an older
        compiler produced."""
        self._installed = self._ops_are_watched = False
        self._watchers: list[Watcher] = []
        self._nodes: list[Node] = []
        self._fault: str | None = None
        self._graphs_made = self._depth = 0
        self._profile: cProfile.Profile | None = None
        self.builds = True
        """`builds` says whether generated code is built and run."""

    def install(self) -> None:
        """Put the hooks in place. Graphs that were compiled before this have no lines and no
        FLOPs."""
        if self._installed:
            return
        self._installed = True
        for module, name, wrapper in (
            ("torch._dynamo.convert_frame", "CatchErrorsWrapper.__call__", self._new_frame),
            ("torch._dynamo.convert_frame", "_compile", self._compile),
            ("torch._dynamo.guards", "CheckFunctionManager.__init__", self._make_guards),
            ("torch._dynamo.output_graph", "OutputGraph.call_user_compiler", self._call_backend),
            ("torch._inductor.compile_fx", "_compile_fx_inner", self._compile),
            ("torch._inductor.scheduler", "Scheduler.enter_context", self._before_node),
            ("torch._inductor.output_code", "CompiledFxGraph.__init__", self._finish_graph),
        ):
            wrapt.register_post_import_hook(_wrapping(name, wrapper), module)

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        """Tell `watcher` of each graph that runs. Outside this, nothing slows Inductor's graphs."""
        with ExitStack() as stack:
            if not self._watchers and (module := sys.modules.get("torch._inductor.output_code")):
                kind, call = module.CompiledFxGraph, module.CompiledFxGraph.__call__

                def watched(compiled: Any, *args: Any) -> Any:
                    return self._run(_graph_of(compiled), call, compiled, *args)

                stack.enter_context(replaced(kind, "__call__", watched))
            if self.builds and (config := sys.modules.get("torch._dynamo.config")):
                # torch 2.7 compiles each graph once more, to be run while its ops are watched.
                stack.enter_context(config.patch(recompile_limit=2 * config.recompile_limit))
            self._watchers.append(watcher)
            stack.callback(self._watchers.pop)
            yield

    @contextmanager
    def profiled(self, profile: cProfile.Profile) -> Iterator[None]:
        """Switch `profile` on for as long as the compiler is at work."""
        self._profile = profile
        forget_expressions()
        try:
            yield
        finally:
            self._profile = None

    @contextmanager
    def without_building(self) -> Iterator[None]:
        """Generate code as usual, but give its wrapper kernels that do nothing."""
        from torch._inductor import config, output_code  # noqa: F401
        from torch._inductor.async_compile import AsyncCompile

        # Inductor would otherwise spend seconds on building a trial of its vector library.
        settings = {"cpp.vec_isa_ok": True, "cpp.threads": _THREADS_WITHOUT_BUILDING}
        if config.cpp.threads > 0:
            del settings["cpp.threads"]
        with ExitStack() as stack:
            stack.enter_context(replaced(self, "builds", False))
            stack.enter_context(config.patch(settings))
            for method in ("cpp", "cpp_pybinding", "triton"):
                stack.enter_context(replaced(AsyncCompile, method, lambda *_, **__: _Unbuilt()))
            yield

    def _run(self, graph: Graph, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            for watcher in self._watchers:
                stack.enter_context(watcher(graph))
            return call(*args, **kwargs)

    def _new_frame(self, convert: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with replaced(self, "_ops_are_watched", dispatch.watches_inner_ops()):
            return convert(*args, **kwargs)

    def _make_guards(self, init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """In torch 2.7 a guard that was made while no op was watched fails while they are."""
        with ExitStack() as stack:
            if self._ops_are_watched:
                stack.enter_context(dispatch.inner_ops(lambda op, a, k: op(*a, **k)))
            init(*args, **kwargs)

    def _compile(self, compile_it: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """This is around Dynamo's work on a frame, and Inductor's on a backward graph."""
        with ExitStack() as stack:
            if not self._depth:
                self._nodes, self._fault = [], None
                stack.enter_context(dispatch.inner_ops_suspended())
                if self.runs_front_end:
                    stack.enter_context(_front_end_caches_off())
                if self._profile:
                    stack.enter_context(self._profile)
            stack.enter_context(replaced(self, "_depth", self._depth + 1))
            return compile_it(*args, **kwargs)

    def _call_backend(self, call: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
        before = self._graphs_made
        compiled = call(output, module, *rest)
        if self._graphs_made != before or not self.runs_front_end:
            return compiled
        try:
            graph = fx_graph(module)
        except Exception as error:  # What we cannot read must not break the user's compile.
            graph = Graph("", (), unreadable=_not_understood(error))
        if getattr(compiled, "__name__", "") == "_lazy_forward":
            # Dynamo would skip this slower way into the graph, but cannot see it behind ours.
            compiled.__self__.real_recompile()
            compiled = compiled.__self__.forward

        def run(*args: Any, **kwargs: Any) -> Any:
            if self._watchers:
                return self._run(graph, compiled, *args, **kwargs)
            return compiled(*args, **kwargs)

        return run

    def _before_node(self, enter: Callable[..., None], scheduler: Any, scheduled: Any) -> None:
        from torch._inductor.virtualized import V

        enter(scheduler, scheduled)
        if not self.runs_front_end or V.graph.cpp_wrapper or getattr(V.graph, "fx_wrapper", False):
            if V.graph.cpp_wrapper and not self.builds:
                raise RuntimeError("cpp_wrapper must be built, so --spyre-compile-only cannot run")
            return
        try:
            node = scheduled_node(scheduled)
        except Exception as error:  # A change in Inductor's IR must not break the user's compile.
            self._fault = _not_understood(error)
            return
        if node:
            V.graph.wrapper_code.writeline(f"{MARKER}{len(self._nodes)}")
            self._nodes.append(node)

    def _finish_graph(
        self, init: Callable[..., None], compiled: Any, *args: Any, **kwargs: Any
    ) -> None:
        init(compiled, *args, **kwargs)
        self._graphs_made += 1
        graph = _graph_of(compiled)
        graph.nodes, graph.unreadable = self._nodes, self._fault or graph.unreadable
        self._nodes, self._fault = [], None
        if self.runs_front_end:  # Otherwise a cache would have to pickle it.
            setattr(compiled, _GRAPH, graph)


class _Unbuilt:
    """This stands for a kernel that was generated and never built."""

    def __call__(self, *_: object, **__: object) -> None:
        pass

    run = __call__


def _not_understood(error: Exception) -> str:
    return f"its graph is not understood ({type(error).__name__}: {error})"


def _graph_of(compiled: Any) -> Graph:
    """Where its compile was not seen, the generated code is all that is known of it."""
    graph: Graph | None = getattr(compiled, _GRAPH, None)
    if graph is None:
        namespace = getattr(compiled.current_callable, "__globals__", {})
        graph = Graph(getattr(compiled, "source_code", ""), (), namespace)
        if "call" not in namespace or "CppWrapperCodeCache" in namespace:
            graph.unreadable = "its kernels are launched from C++, as with cpp_wrapper"
    if compiled.cudagraph_info and not compiled.disabled_cudagraphs_reason:
        graph.unreadable = "its kernels are replayed as a CUDA graph"
    return graph


def _wrapping(name: str, wrapper: Callable[..., Any]) -> Callable[[ModuleType], None]:
    """`wrapper` is then called with the original function, and with that function's arguments."""

    def wrap(module: ModuleType) -> None:
        owner, attribute, original = wrapt.resolve_path(module, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, attribute, wrapped)

    return wrap


@contextmanager
def _front_end_caches_off() -> Iterator[None]:
    """Switch off the graph caches, whatever the settings say: their keys omit the compiler's
    code."""
    with ExitStack() as stack:
        for module, names in _FRONT_END_CACHES.items():
            entries = importlib.import_module(module)._config
            for name in names:
                stack.enter_context(replaced(entries[name], "env_value_force", False))
        yield


COMPILER = CompilerHooks()
