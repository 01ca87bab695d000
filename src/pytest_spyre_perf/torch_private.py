"""Every private name of torch that the plugin uses. A test fails when one of them moves.

Dynamo and Inductor are looked up and never imported, which would cost an eager run two seconds.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import CodeType, FrameType, ModuleType
from typing import Any

import torch

OpHandler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""Takes an op with its arguments and keywords, and returns what the op returns."""


def profiler_running() -> bool:
    """Whether a torch profiler is on in this thread."""
    return bool(torch._C._autograd._profiler_enabled())


@contextmanager
def profiler_start_replaced(replacement: Any) -> Iterator[None]:
    """Call `replacement` where a profiler would start."""
    profile: Any = torch.autograd.profiler.profile
    original, profile._prepare_trace = profile._prepare_trace, replacement
    try:
        yield
    finally:
        profile._prepare_trace = original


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
    """Like `record_function`, at a tenth of the cost, and listed among the ops."""
    span: AbstractContextManager[Any] = torch._C._profiler._RecordFunctionFast(name)
    return span


def writes(tensor: torch.Tensor) -> int:
    """How often it has been written to, where that is counted."""
    with subclasses_bypassed(), suppress(RuntimeError):
        return int(torch.Tensor._version.__get__(tensor))  # type: ignore[attr-defined]
    return 0


def subclasses_bypassed() -> AbstractContextManager[object]:
    """No `__torch_function__` runs inside this."""
    bypassed: AbstractContextManager[object] = torch._C.DisableTorchFunction()
    return bypassed


def future_types() -> tuple[type, ...]:
    """`torch.jit.fork` and collectives return the base of `torch.futures.Future`."""
    return (torch._C.Future,)


def generated_modules() -> list[ModuleType]:
    """The Python modules that Inductor wrote."""
    cache = sys.modules.get("torch._inductor.codecache")
    return list(cache.PyCodeCache.modules) if cache else []


def compiled_code() -> list[CodeType]:
    """The code objects that Dynamo has compiled since its last reset."""
    convert = sys.modules.get("torch._dynamo.convert_frame")
    return [code for ref in convert.input_codes.seen if (code := ref())] if convert else []


def reset_dynamo() -> None:
    """Forget all compiled code."""
    sys.modules["torch._dynamo"].reset()


def compile_records() -> list[Any]:
    """Dynamo's `CompilationMetrics`, one for each frame that it tried, oldest first."""
    utils = _dynamo_utils()
    return utils.get_compilation_metrics() if utils else []


def keep_compile_records(count: int) -> None:
    """Dynamo keeps only 64 by default."""
    if (utils := _dynamo_utils()) and utils._compilation_metrics.maxlen < count:
        utils.set_compilation_metrics_limit(count)


def graph_breaks() -> list[Any]:
    """Each has a `reason` and a `user_stack`."""
    utils = _dynamo_utils()
    return utils.graph_break_reasons if utils else []


def compile_stages_s() -> dict[str, float]:
    """Seconds in each stage of Dynamo and Inductor so far."""
    utils = _dynamo_utils()
    return {name: sum(s) for name, s in utils.compilation_time_metrics.items()} if utils else {}


def compile_cache_use() -> tuple[int, int]:
    """Hits and misses of Inductor's cache so far."""
    utils = _dynamo_utils()
    counts = utils.counters["inductor"] if utils else {}
    misses = counts.get("fxgraph_cache_miss", 0) + counts.get("fxgraph_cache_bypass", 0)
    return counts.get("fxgraph_cache_hit", 0), misses


def watch_compiles(hook: Callable[[str], None]) -> None:
    """Call `hook` at the end of each frame's compile, with the id that its record will have."""
    from torch._dynamo.convert_frame import register_bytecode_hook
    from torch._guards import CompileContext

    register_bytecode_hook(lambda *_: hook(str(CompileContext.current_compile_id())))


def dynamo_loaded() -> bool:
    """Whether anything has imported it."""
    return "torch._dynamo.convert_frame" in sys.modules


def most_compiles_of_a_frame() -> int:
    """After this many, Dynamo leaves the frame to run eagerly."""
    return int(sys.modules["torch._dynamo.config"].accumulated_recompile_limit)


def config_defaults(config: ModuleType) -> dict[str, Any]:
    """What each setting of one of torch's config modules was at import."""
    return {name: entry.default for name, entry in getattr(config, "_config", {}).items()}


def _dynamo_utils() -> Any:
    return sys.modules.get("torch._dynamo.utils")


# A dispatch key above autograd that torch keeps free. Unlike a dispatch mode, it sees the ops that
# the code called before they are taken apart, and Dynamo does not give up on code because of it.
_KEY_NAME = "TESTING_ONLY_GenericMode"
_handlers: list[OpHandler] = []
_PLAIN = frozenset({torch.Tensor, torch.nn.Parameter, int, float, bool, type(None)})


@contextmanager
def top_level_ops(handler: OpHandler) -> Iterator[None]:
    """Pass each op that this thread or its backward pass calls to `handler`, which must run it."""
    key, _ = _fallback()
    _handlers.append(handler)
    try:
        with torch._C._IncludeDispatchKeyGuard(key):
            yield
    finally:
        _handlers.pop()


@functools.cache
def _fallback() -> tuple[Any, object]:
    key = torch._C._dispatch_key_parse(_KEY_NAME)
    include = torch._C._dispatch_tls_set_dispatch_key_included

    def on_op(op: Any, *args: Any, **kwargs: Any) -> Any:
        include(key, False)
        try:
            # A subclass's __torch_function__ has already seen this call. Switching that off for
            # plain tensors too would make Spyre compile each of its eager ops again.
            if not _holds_subclass(args):
                return _handlers[-1](op, args, kwargs)
            with torch._C.DisableTorchFunction():
                return _handlers[-1](op, args, kwargs)
        finally:
            include(key, True)

    library = torch.library.Library("_", "IMPL")
    library.fallback(on_op, _KEY_NAME)
    return key, library


def _holds_subclass(values: Any) -> bool:
    for value in values:
        if type(value) is list:
            if _holds_subclass(value):
                return True
        elif type(value) not in _PLAIN and isinstance(value, torch.Tensor):
            return True
    return False


class _InnerOps:
    """A dispatch mode. Inheriting from torch's would import Dynamo, and tell it to stand down."""

    def __init__(self, handler: OpHandler) -> None:
        self._handler = handler

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handler(op, args, kwargs or {})


@contextmanager
def inner_ops(handler: OpHandler) -> Iterator[None]:
    """Pass to `handler` the ops that composite ops are made of."""
    mode = _InnerOps(handler)  # torch 2.7 frees it too early if the stack alone holds it.
    torch._C._push_on_torch_dispatch_stack(mode)  # type: ignore[arg-type]
    try:
        yield
    finally:
        torch._C._pop_torch_dispatch_stack(None)


def is_composite(op: Any) -> bool:
    """Whether it is defined by other ops."""
    return bool(
        torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
    )


def schema(op: Any) -> Any:
    """An op's name, arguments and returns."""
    return op._schema


def keep_from_dynamo(*functions: Callable[..., Any]) -> None:
    """Dynamo would compile a trace function that is called from compiled code."""
    if frames := sys.modules.get("torch._dynamo.eval_frame"):
        for function in functions:
            frames.skip_code(function.__code__)


def frame_of(thread: int) -> FrameType | None:
    """Where a thread is now."""
    return sys._current_frames().get(thread)


def is_dynamo_wrapper(file: str) -> bool:
    """Whether this is the file through which compiled code is entered."""
    return file.endswith("_dynamo/eval_frame.py")
