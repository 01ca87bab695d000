"""This module holds the private names of Dynamo, and its records of what it compiled.

Dynamo and Inductor are looked up and never imported, which would cost an eager run two seconds.
"""

import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

BUILD_STAGE = "PyCodeCache.load_by_key_path"
"""This stage of a compile loads the generated module, and so waits for its binaries."""
_RUNTIME = re.compile(r"/torch/_(?:dynamo|inductor|functorch/_?aot_autograd)\b|^<eval_with_key>")


def generated_modules() -> list[ModuleType]:
    """Return the Python modules that Inductor wrote."""
    cache = sys.modules.get("torch._inductor.codecache")
    return list(cache.PyCodeCache.modules) if cache else []


def compiled_code() -> list[CodeType]:
    """Return the code objects that Dynamo has compiled since its last reset."""
    convert = sys.modules.get("torch._dynamo.convert_frame")
    return [code for ref in convert.input_codes.seen if (code := ref())] if convert else []


def reset_dynamo() -> None:
    """Forget all compiled code."""
    sys.modules["torch._dynamo"].reset()


def clear_caches_of_results() -> None:
    """Forget the shapes and expressions that were worked out, which other tests have added to."""
    sys.modules["sympy.core.cache"].clear_cache()
    # sympy tries its deductions in a random order, on which the number of their calls depends.
    sys.modules["sympy.core.random"]._assumptions_rng.seed(0)
    sys.modules["torch._subclasses.fake_tensor"].FakeTensorMode.cache_clear()


def compile_records() -> list[Any]:
    """Return Dynamo's `CompilationMetrics`, one for each frame that it tried, oldest first."""
    utils = _dynamo_utils()
    return utils.get_compilation_metrics() if utils else []


def keep_compile_records(count: int) -> None:
    """Make Dynamo keep more records than the 64 that it does by default."""
    if (utils := _dynamo_utils()) and utils._compilation_metrics.maxlen < count:
        utils.set_compilation_metrics_limit(count)


def graph_breaks() -> list[Any]:
    """Return Dynamo's graph breaks, each of which has a `reason` and a `user_stack`."""
    utils = _dynamo_utils()
    return utils.graph_break_reasons if utils else []


def compile_stages_s() -> dict[str, float]:
    """Return the seconds spent in each stage of Dynamo and Inductor so far."""
    utils = _dynamo_utils()
    return {name: sum(s) for name, s in utils.compilation_time_metrics.items()} if utils else {}


def watch_compiles(hook: Callable[[str], None]) -> None:
    """Call `hook` at the end of each frame's compile, with the id that its record will have."""
    from torch._dynamo.convert_frame import register_bytecode_hook
    from torch._guards import CompileContext

    register_bytecode_hook(lambda *_: hook(str(CompileContext.current_compile_id())))


def dynamo_loaded() -> bool:
    """Say whether anything has imported Dynamo."""
    return "torch._dynamo.convert_frame" in sys.modules


def most_compiles_of_a_frame() -> int:
    """Return the number of compiles after which Dynamo leaves a frame to run eagerly."""
    return int(sys.modules["torch._dynamo.config"].accumulated_recompile_limit)


def config_defaults(config: ModuleType) -> dict[str, Any]:
    """Return what each setting of one of torch's config modules was at import."""
    return {name: entry.default for name, entry in getattr(config, "_config", {}).items()}


def keep_from_dynamo(*functions: Callable[..., Any]) -> None:
    """Dynamo would compile a trace function that is called from compiled code."""
    if frames := sys.modules.get("torch._dynamo.eval_frame"):
        skip = sys.modules["torch._dynamo.types"].FrameAction.SKIP
        with_callees = sys.modules["torch._dynamo.types"].FrameExecStrategy(skip, skip)
        for function in functions:
            frames.set_code_exec_strategy(function.__code__, with_callees)


def runs_a_package(file: str) -> bool:
    """Say whether code from this file is how Python calls a model that AOTInductor has packaged."""
    return file.endswith(("/pt2_archive/_package.py", "/_inductor/package/package.py"))


def is_dynamo_wrapper(file: str) -> bool:
    """Say whether this is the file through which compiled code is entered."""
    return file.endswith("_dynamo/eval_frame.py")


def is_compiler_runtime(code: CodeType) -> bool:
    """Say whether this code only leads to a compiled graph, or was written by the compiler."""
    utils = _dynamo_utils()
    return bool(_RUNTIME.search(code.co_filename) or (utils and code in utils.orig_code_map))


def _dynamo_utils() -> Any:
    return sys.modules.get("torch._dynamo.utils")
