"""This module counts a call of compiled code: its plan's steps, and the eager ops around them."""

import inspect
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from types import FrameType
from typing import Any

import torch

from ....model import Op, Plan, SpyrePlan, StepKind
from ....rules.metrics import MIB
from ....stats.work import digest
from ....torch_private import spyre_costs
from ....torch_private.compiled_graphs import Graph, Node, SourceOp, running_fx_op
from ....torch_private.compiler_hooks import COMPILER
from . import costs
from .bundles import RESTICKIFY
from .launches import GeneratedKernel, Launches
from .lines import NOWHERE, Line, UserFiles
from .ops import OpCounter, Shapes, Step, settings_of, shapes_of
from .storage import tensors

_LIBRARY = re.compile(r"extern_kernels\.|torch\.ops\.(?:mkl|onednn)")
_COPIES = ("aten::clone", "aten::copy_", "aten::_to_copy", "aten::copy")


@dataclass
class _Part:
    """This record holds what one line put into a kernel."""

    stack: Sequence[Line] = ()
    ops: list[str] = field(default_factory=list)
    flops: int = 0
    traffic: int = 0
    relayouts: int = 0


class StepCounter(OpCounter):
    """This is the handler that counts one call, which `launches` watches."""

    def __init__(self, files: UserFiles, launches: Launches) -> None:
        super().__init__(files)
        self._launches = launches
        self._portable: list[object] = []
        self._exact: list[object] = []
        """`_exact` holds each step in order, as the plan's two digests take it."""
        self._bundles: list[tuple[GeneratedKernel, float | None]] = []
        """`_bundles` holds each Spyre kernel that was launched, with its predicted time."""
        self._generated_for_the_host = False
        launches.inside_ops = self._bundle_of_an_op

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        graph = next(reversed(self._launches.running), None)
        if graph and graph in self._launches.wrappers:
            return self._step_of_wrapper(graph, op, args, kwargs)
        fx_op = next(filter(None, map(running_fx_op, self._frames_of_libraries())), None)
        if fx_op or graph:
            return self._call(op, args, kwargs, "fx", [fx_op] if fx_op else [])
        return super().__call__(op, args, kwargs)

    @property
    def graphs(self) -> list[Graph]:
        """Return each graph that ran, once."""
        return list(dict.fromkeys(graph for graph, _ in self._launches.finished))

    def ops(self) -> tuple[Op, ...]:
        """A backend that launches nothing through torch is known only by the graph it was given."""
        rows = OpCounter(self._files)
        for node in self._unseen_nodes():
            stack = iter(self._files.traced(node.sources[0].stack_trace))
            step = Step("fx", digest(node.statements))
            rows._add(None, node.sources[0].name, stack, ((), ()), costs.Cost(), step)
        return (*super().ops(), *rows.ops())

    @property
    def unknown(self) -> tuple[str, ...]:
        """Return the costly ops that have no formula for their FLOPs."""
        unseen = {node.sources[0].name for node in self._unseen_nodes()}
        return tuple(sorted({*super().unknown, *unseen}))

    def plan(self) -> Plan | None:
        """Return the plan, or None where no graph ran after all, as when Dynamo gave up on the
        code."""
        if not (self._launches.finished or self._portable):
            return None
        # Another backend's graph that was compiled before we looked shows only in its steps.
        graphs = len(self._launches.finished) or 1
        portable = [graphs, *self._portable, *(node.statements for node in self._unseen_nodes())]
        threads = f"{torch.get_num_threads()} threads" if COMPILER.builds else "not built"
        target = f"{torch.backends.cpu.get_cpu_capability()}, {threads}"
        if not self._bundles:
            return Plan(digest(portable), digest(self._exact), target, graphs)
        predictions = [ms for _, ms in self._bundles if ms is not None]
        spyre = SpyrePlan(
            sum(predictions) if len(predictions) == len(self._bundles) else None,
            spyre_costs.cost_model_digest(),
            digest([kernel.back_end_input for kernel, _ in self._bundles]),
        )
        target = target if self._generated_for_the_host else "spyre"
        return Plan(digest(portable), digest(self._exact), target, graphs, spyre)

    def _run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], cost: costs.Cost) -> Any:
        """An op that launches bundles moves what they move, so its own bytes would count twice."""
        before = len(self._bundles)
        result = costs.run(op, args, kwargs, cost)
        if len(self._bundles) > before:
            cost.traffic = 0
            cost.unknown.clear()
        return result

    def _unseen_nodes(self) -> Iterator[Node]:
        for graph, seen in self._launches.finished:
            yield from graph.nodes if graph.namespace is None and not seen else ()

    def _frames_of_libraries(self) -> Iterator[FrameType]:
        frame = inspect.currentframe()
        while frame and not self._files[frame.f_code.co_filename]:
            yield frame
            frame = frame.f_back

    def _step_of_wrapper(
        self, graph: Graph, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        line, sizes, is_library = _place_in_wrapper(graph)
        nodes = self._launches.wrappers[graph].nodes_at(line)
        if isinstance(op, GeneratedKernel):
            if op.code.bundled:
                self._bundle(op, nodes, sizes, of_an_op=False)
            else:
                self._kernel(op, args, nodes, sizes)
            return op(*args, **kwargs)
        sources = [source for node in nodes for source in node.sources]
        # Its origins include the views and copies that feed it, which other lines may have made.
        named = [each for each in sources if each.name.strip("_") in costs.facts_of(op).name]
        return self._call(
            op, args, kwargs, "library" if is_library else "fallback", named or sources
        )

    def _call(
        self,
        op: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        kind: StepKind,
        sources: Sequence[SourceOp],
    ) -> Any:
        name, cost = costs.facts_of(op).name, costs.Cost()
        given = [*args, *(value for key, value in kwargs.items() if key != "out")]
        inputs = shapes_of(given)
        result = self._run(op, args, kwargs, cost)
        if not costs.facts_of(op).moves_data or name.startswith("profiler::"):
            self._skip(op)
            return result
        used = [each for each in tensors([*given, result]) if not each.is_nested]
        strides = [each.stride() for each in used if each.layout is torch.strided]
        body = digest([strides, settings_of(given)])
        relayout = name in _COPIES and len({(each.dtype, each.device) for each in used}) == 1
        stack = self._files.traced(sources[-1].stack_trace) if sources else []
        shapes = (inputs, shapes_of([result]))
        self._portable.append((name, shapes, body))
        self._add_step(op, name, stack, shapes, cost, Step(kind, body, "", relayout))
        return result

    def _kernel(
        self,
        kernel: GeneratedKernel,
        args: Sequence[object],
        nodes: Sequence[Node],
        sizes: dict[str, int],
    ) -> None:
        self._generated_for_the_host = True
        code, loops = kernel.code, [node for node in nodes if node.generated]
        # The pointers come first. Triton also passes a number as one, where a tensor has no shape.
        roles = list(zip(args, chain(code.roles, repeat("in")), strict=False))
        inputs, outputs = (
            tensors([arg for arg, role in roles if role != other]) for other in ("out", "in")
        )
        parts = self._parts(nodes, sizes)
        cost = costs.Cost(sum(part.flops for part in parts.values()), size=1)
        cost.on_card = not all(tensor.is_cpu for tensor in (*inputs, *outputs))
        cost.traffic = sum(part.traffic for part in parts.values())
        statements = [statement for node in loops for statement in node.statements]
        if not statements:  # Such a kernel was written by hand, or compiled before we looked.
            statements = [(code.cost, code.exact)]
            cost.traffic = sum(tensor.nbytes for tensor in (*inputs, *outputs))
            cost.unknown.add(code.name)
        step = Step(
            "kernel",
            digest([code.vectorised, sorted(what for what, _ in statements)]),
            code.cost,
            sum(part.relayouts for part in parts.values()),
            tuple(self._row_of(line, part) for line, part in parts.items()),
        )
        heaviest = max(parts.values(), key=lambda part: part.traffic, default=_Part())
        self._portable.append((code.vectorised, statements, cost.traffic))
        self._exact.append(code.exact)
        shapes = (shapes_of(inputs), shapes_of(outputs))
        self._add_step(kernel, code.name, heaviest.stack, shapes, cost, step)

    def _bundle_of_an_op(self, graph: Graph, kernel: GeneratedKernel) -> None:
        if kernel.code.bundled:
            line, sizes, _ = _place_in_wrapper(graph)
            nodes = self._launches.wrappers[graph].nodes_at(line)
            self._bundle(kernel, nodes, sizes, of_an_op=True)

    def _bundle(
        self,
        kernel: GeneratedKernel,
        nodes: Sequence[Node],
        sizes: dict[str, int],
        *,
        of_an_op: bool,
    ) -> None:
        """Each op gets a row, with a share of the predicted time that follows its bytes."""
        code, predicted_ms = kernel.code, nodes[-1].predicted_ms if nodes else None
        self._bundles.append((kernel, predicted_ms))
        self._portable.append(code.cost)
        self._exact.append(code.exact)
        traces = [] if of_an_op else [each.stack_trace for node in nodes for each in node.sources]
        counted = [op.cost(sizes) for op in code.bundled]
        moved = max(1, sum(traffic for _, traffic in counted))
        stack: Sequence[Line] = ()
        for op, (flops, traffic) in zip(code.bundled, counted, strict=True):
            place = 'File "{}", line {},'.format(*op.line)
            stack = self._files.traced(next((each for each in traces if place in each), place))
            stack = () if of_an_op or op.line == NOWHERE else stack
            # The row of an eager op already has its FLOPs.
            cost = costs.Cost(0 if of_an_op else flops, traffic, on_card=True)
            cost.predicted_ms = (predicted_ms or 0) * traffic / moved
            step = Step("spyre", op.cost_digest, "", op.name == RESTICKIFY, (), op.traits)
            shape = ((op.data_format, tuple(op.extents(sizes).values())),)
            self._add_step(None, op.name, stack, ((), shape), cost, step)
        cost = costs.Cost(size=1, predicted_ms=predicted_ms or 0)
        launched = None if of_an_op else kernel
        self._add_step(launched, kernel.traced_as, stack, ((), ()), cost, Step("bundle", code.cost))

    def _parts(self, nodes: Sequence[Node], sizes: dict[str, int]) -> dict[Line, _Part]:
        """A loop's cost goes to the line whose result it writes, which is the last in it."""
        parts: defaultdict[Line, _Part] = defaultdict(_Part)
        for node in nodes:
            part = None
            for source in node.sources:
                stack = self._files.traced(source.stack_trace)
                part = parts[next(iter(stack), NOWHERE)]
                part.stack = stack
                part.ops.append(source.name)
            part = part or parts[NOWHERE]
            flops, traffic = node.cost(sizes)
            part.flops, part.traffic = part.flops + flops, part.traffic + traffic
            part.relayouts += node.only_changes_layout
        return parts

    def _row_of(self, line: Line, part: _Part) -> Op:
        files = self._files
        return Op(
            "",
            files.source(line),
            files.code(line),
            flops=part.flops,
            traffic=part.traffic,
            inner=tuple(part.ops),
            mark=files.mark(line),
            relayouts=part.relayouts,
        )

    def _add_step(
        self,
        op: object,
        name: str,
        stack: Sequence[Line],
        shapes: tuple[Shapes, Shapes],
        cost: costs.Cost,
        step: Step,
    ) -> None:
        cost.allocated += self._launches.allocated
        self._launches.allocated = 0
        self._exact += [cost.allocated] if op is not None else []
        lines = iter(stack) if stack else self._files.stack(inspect.currentframe())
        self._add(op, name, lines, shapes, cost, step)


def plan_counts(ops: Sequence[Op]) -> dict[str, float]:
    """Return the metrics that only a plan has."""
    steps = [op for op in ops if op.step]
    return {
        "kernels": sum(op.calls for op in steps if op.step != "spyre"),
        "plan_bytes": sum(op.traffic for op in steps) / MIB,
        "relayouts": sum(op.relayouts for op in steps),
    }


def _place_in_wrapper(graph: Graph) -> tuple[int, dict[str, int], bool]:
    """Return the line that the wrapper is at, its dynamic sizes, and whether the line calls a
    library."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is not graph.namespace:
        frame = frame.f_back
    if frame is None:
        return 0, {}, False
    sizes = {name: value for name, value in frame.f_locals.items() if type(value) is int}
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return frame.f_lineno, sizes, bool(_LIBRARY.search(text))
