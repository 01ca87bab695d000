"""Every private name of torch that the plugin uses. A test fails when one of them moves.

Dynamo and Inductor are looked up and never imported, which would cost an eager run two seconds.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import CodeType, ModuleType
from typing import Any

import torch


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
    return 0 if tensor.is_inference() else tensor._version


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


def _dynamo_utils() -> Any:
    return sys.modules.get("torch._dynamo.utils")
