"""This module reads Inductor's private IR, and FX graphs, into plain records."""

import functools
import linecache
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch

from . import spyre_costs

MARKER = "# spyre-perf node "
"""In a generated wrapper, this and a number stand before the code of each scheduled node."""

Size = Any
"""A size is an integer, or a sympy expression in the sizes of a graph with dynamic shapes."""

_MOVES_DATA = frozenset({"load", "store", "store_reduction"})
_NO_ARITHMETIC = _MOVES_DATA | {"constant", "index_expr", "getitem", "identity", "check_bounds"}
_SIZE_SYMBOL = re.compile(r"\b(?:p?s|u)\d+\b")
_MOST_HOPS = 16


@dataclass(frozen=True)
class SourceOp:
    """This is one op of the graph that a node was made from."""

    name: str
    stack_trace: str


@dataclass(frozen=True)
class Access:
    """An access says how a loop reads or writes one buffer."""

    item_bytes: int
    elements: tuple[Size, ...]
    """Each of these bounds how many elements are touched, so the least of them counts."""


@dataclass(frozen=True)
class Node:
    """This is what the compiler scheduled as one loop nest, or as one call of a library."""

    generated: bool
    sources: tuple[SourceOp, ...]
    statements: tuple[tuple[str, str], ...] = ()
    """Each statement of the loops says what it does, and which earlier ones or constant it
    takes."""
    operations: Size = 0
    accesses: tuple[Access, ...] = ()
    only_changes_layout: bool = False
    predicted_ms: float | None = None
    """For a bundle, this is the time that Spyre's compiler expects it to take."""

    def cost(self, sizes: Mapping[str, object]) -> tuple[int, int]:
        """Return the node's FLOPs and the bytes that it moves, given the value of each dynamic
        size."""
        moved = sum(
            each.item_bytes * min(_value(bound, sizes) for bound in each.elements)
            for each in self.accesses
        )
        return _value(self.operations, sizes), moved


@dataclass(eq=False)
class Graph:
    """This is one graph, as its backend compiled it."""

    source: str
    """`source` is Inductor's wrapper with its kernels, or else the code of the FX graph."""
    nodes: Sequence[Node]
    namespace: dict[str, Any] | None = field(default=None, repr=False)
    """`namespace` holds the globals of Inductor's wrapper. Another backend has none."""
    unreadable: str | None = None
    """`unreadable` says why the graph's steps cannot be seen, if so."""


def scheduled_node(node: Any) -> Node | None:
    """Read a node of Inductor's scheduler. One that needs no code gives None."""
    members = node.get_nodes()
    if all(type(each).__name__ == "NopKernelSchedulerNode" for each in members):
        return None
    origins = {fx: None for each in members if each.node for fx in each.node.get_origins()}
    sources = tuple(_source_op(fx) for fx in sorted(origins) if fx.op == "call_function")
    if node.is_extern():
        return Node(False, sources)
    if node.get_device().type == "spyre":  # The wrapper spells out the ops of a bundle.
        predicted_ms = spyre_costs.predicted_ms([each.node for each in members])
        return Node(True, sources, predicted_ms=predicted_ms)
    bodies = [each._body for each in members if getattr(each, "_body", None)]
    statements = tuple(one for body in bodies for one in _statements(body, node.scheduler))
    accesses = tuple(_accesses(node, bodies))
    buffers = (_buffer(dep.name, node.scheduler) for dep in node.read_writes.reads_and_writes())
    on_floats = any(each is not None and each.dtype.is_floating_point for each in buffers)
    operations = sum(_iterations(body) * _arithmetic(body) for body in bodies) if on_floats else 0
    if node.is_template():
        operations += getattr(node, "estimate_flops", lambda: 0)() or 0
    relayout = bool(bodies) and all(map(_only_changes_layout, bodies))
    return Node(True, sources, statements, operations, accesses, relayout)


def forget_expressions() -> None:
    """The cost of a compile must not depend on what was read in earlier ones."""
    _expression.cache_clear()


def fx_graph(module: torch.fx.GraphModule) -> Graph:
    """Read the graph that Dynamo hands to a backend."""
    nodes = []
    for each in module.graph.nodes:
        if each.op.startswith("call_"):
            source, value = _source_op(each), each.meta.get("example_value")
            shape = f"{value.dtype}{list(value.shape)}" if isinstance(value, torch.Tensor) else ""
            nodes.append(Node(False, (source,), ((f"{source.name} {_plain(shape)}", ""),)))
    return Graph(module.code, nodes)


def running_fx_op(frame: FrameType) -> SourceOp | None:
    """Return the op that this frame is at, if the frame runs an FX graph."""
    if frame.f_code is torch.fx.Interpreter.run_node.__code__:
        return _source_op(frame.f_locals["n"])
    if not frame.f_code.co_filename.startswith("<eval_with_key>"):
        return None
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    known = _ops_by_name.get(frame.f_code)
    if known is None:
        nodes = getattr(getattr(frame.f_locals.get("self"), "graph", None), "nodes", ())
        known = _ops_by_name[frame.f_code] = {each.name: _source_op(each) for each in nodes}
    return known.get(re.split(r"[ :]", text.strip(), maxsplit=1)[0], SourceOp("", ""))


_ops_by_name: WeakKeyDictionary[CodeType, dict[str, SourceOp]] = WeakKeyDictionary()


def _source_op(node: torch.fx.Node) -> SourceOp:
    """An op that a pass added has no line. It takes that of what uses it, or else of its input."""
    name = getattr(node.target, "__name__", str(node.target)).partition(".")[0]
    near = deque([node])
    for _ in range(_MOST_HOPS):
        if not near:
            break
        one = near.popleft()
        if one.op != "placeholder" and (trace := one.meta.get("stack_trace")):
            return SourceOp(name, trace)
        near += [*one.users, *one.all_input_nodes]
    return SourceOp(name, "")


def _instructions(body: Any) -> Iterator[torch.fx.Node]:
    for block in (body.root_block, *body.subblocks.values()):
        yield from (each for each in block.graph.nodes if each.op.startswith("call_"))


def _kind(instruction: torch.fx.Node) -> str:
    return str(getattr(instruction.target, "__name__", instruction.target))


def _statements(body: Any, scheduler: Any) -> Iterator[tuple[str, str]]:
    """The statements hold no name, so that they are equal wherever the same loop is generated."""
    yield f"for {[_expression(size) for size in body.var_ranges.values()]}", ""
    numbers: dict[torch.fx.Node, int] = {}
    for each in _instructions(body):
        kind, numbers[each] = _kind(each), len(numbers)
        plain = [arg for arg in each.args if not isinstance(arg, torch.fx.Node)]
        taken = [numbers.get(arg) for arg in each.all_input_nodes]
        if kind == "get_index":
            yield f"index {_expression(body.indexing_exprs[plain[0]])}", ""
        elif kind in _MOVES_DATA:
            buffer = _buffer(str(plain[0]), scheduler)
            yield f"{kind} {buffer is not None and buffer.dtype} {plain[1:]}", str(taken)
        elif kind == "constant":
            yield f"{kind} {plain[1:]}", str(plain[0])
        else:
            yield (
                _plain(f"{kind} {[a for a in plain if isinstance(a, str | torch.dtype)]}"),
                str(taken),
            )


@functools.lru_cache(4096)
def _expression(expression: Size) -> str:
    return _plain(str(expression))


def _plain(text: str) -> str:
    """A dynamic size is named after the variable that it came from, which may be renamed."""
    return _SIZE_SYMBOL.sub("s", text)


def _iterations(body: Any) -> Size:
    return math.prod(body.var_ranges.values())


def _arithmetic(body: Any) -> int:
    calls = (each for each in _instructions(body) if each.op == "call_method")
    return sum(_kind(each) not in _NO_ARITHMETIC for each in calls)


def _only_changes_layout(body: Any) -> bool:
    kinds = [_kind(each) for each in _instructions(body)]
    copies = [kind for kind in kinds if kind != "get_index"] == ["load", "store"]
    return copies and len(set(body.indexing_exprs.values())) > 1


def _buffer(name: str, scheduler: Any) -> Any:
    """Return something with a `dtype` and a `get_numel`, or None if the name is of no tensor."""
    from torch._inductor.virtualized import V

    buffer = V.graph.try_get_buffer(scheduler.mutation_real_name.get(name, name))
    return buffer if buffer is not None and buffer.has_tensor_output() else None


def _accesses(node: Any, bodies: Sequence[Any]) -> Iterator[Access]:
    """A buffer that only this node uses stays in registers, and a gather reads only its rows."""
    scheduler, own = node.scheduler, node.get_operation_names()
    iterations = sum(map(_iterations, bodies))
    kept = [
        dep
        for dep in node.read_writes.writes
        if not scheduler.can_buffer_be_removed_through_fusion(dep.name, own)
    ]
    for deps in (node.read_writes.reads, kept):
        touched: dict[str, Size] = {}
        for dep in deps:
            if type(dep).__name__ != "WeakDep" and _buffer(dep.name, scheduler) is not None:
                gathers = bodies and type(dep).__name__ == "MemoryDep" and dep.is_indirect()
                count = iterations if gathers else dep.get_numel()
                touched[dep.name] = touched.get(dep.name, 0) + count
        for name, count in touched.items():
            buffer = _buffer(name, scheduler)
            yield Access(buffer.dtype.itemsize, (count, buffer.get_numel()))


def _value(size: Size, sizes: Mapping[str, object]) -> int:
    symbols = getattr(size, "free_symbols", ())
    return int(size.subs({each: sizes.get(each.name, 1) for each in symbols}) if symbols else size)
