"""This module gives stable names to what torch and torch-spyre name anew in every run."""

import re
import sys
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from ..text.errors import InputError
from .events import Role

LAUNCH_PREFIX = "launch:"
CUT_OFF_KERNEL = "kernel with a cut-off name"
LATE_COMPILE = re.compile(
    r"(?:dxp_standalone|dbo-opt|prepare_kernel):"
    r"|(?:_compile\.compile_inner|entire_frame_compile|compile_fx_inner|backend_compile)\b"
)

_SPYRE_CURRENT = re.compile(r"spyre_kernel_v\d+_(?:fused_)?(.+?)(?:_[a-z2-7]{16})?(?:#\d+)?")
# After the op summary come a counter and eight random characters. The path may be cut anywhere.
_SPYRE_PATH = re.compile(r"(?:^|/|[0-9a-f]{8}_)sdsc_(?:fused_)?([^/#]*)")
_SPYRE_SUFFIX = re.compile(r"_\d+_\w{8}$|_\d+(?:_\w{0,7})?$|_$")
_SPYRE_BUNDLE = re.compile(r"(?:^|/)[0-9a-f]{8}_([^/]+?)(?:_\d+)?_\w{8}/spyreCodeDir")
_INDUCTOR_KERNEL = re.compile(r"((?:cpp|triton)_\w*?)_\d+(?:_(?:\d+[a-z]*)+)?(?:\.kd)?")
_GRAPH_KERNEL = re.compile(r"graph_\d+_(?=cpp_)")
REGION, GRAPH = "Torch-Compiled Region", "Call CompiledFxGraph"
_RENAMED = (
    (re.compile(r"Torch-Compiled Region\b"), REGION),
    (re.compile(r"## Call CompiledFxGraph\b"), GRAPH),
)
_TORCH_ANNOTATION = re.compile(
    r"TorchDynamo Cache Lookup|Pregraph bytecode|AOTDispatcher |CompiledFunction|CompiledFxGraph"
    r"|(?:aten|host|launch|inductor)::|.* \(dynamo_timed\)$"
)
_FRAME = re.compile(r"(.+)\((\d+)\): ")
_NOT_USER_CODE = re.compile(
    r"(?:^|/)(?:torch|torch_spyre|pytest_spyre_perf|_pytest|pluggy|torchinductor_[^/]*)/"
    r"|^<|(?:^|/)c[a-z2-7]{51}\.py$|/lib/python[\d.]+/(?!(?:site|dist)-packages)"
)


def kernel_name(written: str) -> str:
    """Return a Spyre kernel's op summary, or another kernel's name without its counter."""
    if match := _SPYRE_CURRENT.fullmatch(written):
        return match[1]
    if match := _SPYRE_PATH.search(written):
        return _SPYRE_SUFFIX.sub("", match[1]) or CUT_OFF_KERNEL
    if match := _SPYRE_BUNDLE.search(written):
        return match[1]
    if is_cut_off(written):
        return CUT_OFF_KERNEL
    return _without_counter(written)


def is_cut_off(written: str) -> bool:
    """Say whether a kernel is named by a path whose end was lost."""
    return written.startswith("/") and "bundle.mlir" not in written


def host_name(written: str, annotation: bool) -> tuple[Role, str]:
    """Return the role and stable name of an op or, with `annotation`, a `record_function` span."""
    if written.startswith("ProfilerStep#"):
        return "step", "ProfilerStep"
    if written == "spyre_perf::setup":
        return "setup", written
    if written == "spyre_perf::synchronize":
        return "harness", written
    prefix, _, rest = written.partition(":")
    if prefix == "nn.Module":
        return "module", rest.strip()
    if prefix in ("launch_jobplan", "launch_kernel"):
        return "launch", LAUNCH_PREFIX + kernel_name(rest)
    if LATE_COMPILE.match(written):
        return "op", f"{prefix}:{kernel_name(rest)}" if rest else written
    for pattern, name in _RENAMED:
        if pattern.match(written):
            return "op", name
    name = _without_counter(written)
    is_kernel = "_fused" in name and name != written
    is_op = not annotation or is_kernel or _TORCH_ANNOTATION.match(written)
    return ("op", name) if is_op else ("span", written)


def _without_counter(written: str) -> str:
    match = _INDUCTOR_KERNEL.fullmatch(_GRAPH_KERNEL.sub("", written))
    return match[1] if match else written


def user_frame(written: str) -> str | None:
    """Return a Python frame's `file:line`, unless it is in torch, pytest, Python or this plugin."""
    match = _FRAME.match(written)
    if not match:
        return None
    file = match[1].replace("\\", "/")
    package = file.partition("/")[0].removesuffix(".py")
    if _NOT_USER_CODE.search(file) or package in sys.stdlib_module_names:
        return None
    # Baselines are committed, so they must not hold anyone's home folder.
    path = PurePosixPath(re.sub(r".*/(?:site|dist)-packages/", "", file))
    if path.is_absolute() or ":" in file:
        here = Path.cwd()
        path = path.relative_to(here) if path.is_relative_to(here) else PurePosixPath(path.name)
    return f"{path}:{match[2]}"


def unknown_name(source: str, what: str, name: str, known: list[str]) -> InputError:
    """Make the error for a `between` that names nothing in the file."""
    known = list(dict.fromkeys(known))
    if not known:
        return InputError(f"{source} has no {what} at all, so none named {name!r}; leave it out")
    near = get_close_matches(name, known, 5, 0.5) or known[:5]
    return InputError(f"{source} has no {what} named {name!r}; try {', '.join(map(repr, near))}")
