"""This module reads the code that Inductor generates: its kernels, and what each line launches."""

import ast
import bisect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ....stats.work import digest
from ....torch_private.compiled_graphs import MARKER, Node
from .bundles import BundledOp, read_bundle

_POINTER = re.compile(r"\b(in_out|in|out)_ptr\d+")
_NUMBERED_NAME = re.compile(r"\b(tmp_acc|tmp|_tmp|in_out_ptr|in_ptr|out_ptr|ks)\d+")
_CONSTANT = re.compile(r"(?<![\w.])-?\d+(?:\.\d*(?:e[-+]?\d+)?|e[-+]?\d+)")
_CALLEE = re.compile(r"\s*(\w+)(?:\.run)?\(")


class UnreadablePlanError(Exception):
    """The steps of a compiled graph cannot be seen. The message says why."""


@dataclass(frozen=True)
class KernelCode:
    """This record holds what the text of one generated kernel says."""

    name: str
    """`name` is the compiler's name for the kernel, without its serial number."""
    exact: str
    """`exact` is a digest of the kernel's statements."""
    cost: str
    """`cost` is a digest that ignores the statements' order and constants, which cost nothing."""
    vectorised: bool
    roles: tuple[str, ...]
    """`roles` says `in`, `out` or `in_out` for each tensor that the kernel takes."""
    bundled: tuple[BundledOp, ...] = field(default=(), compare=False)
    """`bundled` holds the ops of a Spyre kernel."""


def _cpp(text: str) -> list[str]:
    return [line for line in text.splitlines() if not re.match(r"\s*(#include|//|RECORD_)", line)]


def _triton(text: str) -> list[str]:
    """Return a Triton kernel's lines. Its decorator names the card, so only the hints are kept."""
    decorator, _, function = text.rpartition("@triton.jit")
    hints = re.findall(r"@triton_heuristics\.\w+|size_hints=.*|'signature': \{.*?\}", decorator)
    return [*hints, *(line.partition("  #")[0] for line in function.splitlines())]


LANGUAGES: dict[str, Callable[[str], list[str]]] = {
    "cpp": _cpp,
    "cpp_pybinding": _cpp,
    "triton": _triton,
}
"""For each method of `async_compile` that is understood, this picks a kernel's lines.

CUDA and XPU both use `triton`. Another backend's kernels are read once they have an entry here.
"""


class Wrapper:
    """This is one graph's wrapper. Making one raises UnreadablePlanError if it is not
    understood."""

    def __init__(self, source: str, nodes: Sequence[Node]) -> None:
        self.kernels: dict[str, KernelCode] = {}
        """The kernels are found by the names of the module's variables."""
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign(
                    [ast.Name(name)],
                    ast.Call(ast.Attribute(ast.Name("async_compile"), method), arguments),
                ):
                    self.kernels[name] = _kernel_code(name, method, arguments)
        self._launched: dict[int, Sequence[Node]] = {}
        self._library_lines: list[int] = []
        self._library_nodes: list[Node] = []
        waiting: list[Node] = []
        for number, line in enumerate(source.splitlines(), 1):
            if nodes and line.strip().startswith(MARKER):
                node = nodes[int(line.strip().removeprefix(MARKER))]
                if node.generated:
                    waiting.append(node)
                else:
                    self._library_lines.append(number)
                    self._library_nodes.append(node)
            elif (callee := _CALLEE.match(line)) and callee[1] in self.kernels:
                # One C++ function holds all the loops that were scheduled since the last launch.
                self._launched[number], waiting = waiting, []

    def nodes_at(self, line: int) -> Sequence[Node]:
        """Return the nodes whose work is done by the call on this line."""
        before = bisect.bisect(self._library_lines, line)
        return self._launched.get(line) or self._library_nodes[max(0, before - 1) : before]


def _kernel_code(name: str, method: str, arguments: Sequence[ast.expr]) -> KernelCode:
    if method in ("sdsc", "ktir"):
        return _bundle_code(name, arguments)
    texts = [str(each.value) for each in arguments if isinstance(each, ast.Constant)]
    if method not in LANGUAGES or not texts:
        raise UnreadablePlanError(f"its kernels are of a kind that is not understood, {method}")
    text = max(texts, key=len).replace(name, "kernel")
    lines = [line.strip() for line in LANGUAGES[method](text) if line.strip()]
    anonymous = sorted(_CONSTANT.sub("0.0", _NUMBERED_NAME.sub(r"\1", line)) for line in lines)
    pointers = {match[0]: match[1] for match in _POINTER.finditer(text)}
    return KernelCode(
        re.sub(r"_\d+$", "", name),
        digest(lines),
        digest(anonymous),
        "at::vec" in text,
        tuple(pointers.values()),
    )


def _bundle_code(name: str, arguments: Sequence[ast.expr]) -> KernelCode:
    try:
        ops = read_bundle(arguments[1])
    except (LookupError, TypeError, ValueError) as error:
        raise UnreadablePlanError(
            f"the Spyre kernel {name} is not understood ({type(error).__name__}: {error})"
        ) from None
    exact, cost = (digest([getattr(op, f) for op in ops]) for f in ("exact_digest", "cost_digest"))
    return KernelCode(re.sub(r"_\d+$", "", name), exact, cost, False, (), ops)
