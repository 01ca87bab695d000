"""In a run that only compiles, this module gives each op's output its shape and computes
nothing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import dispatch
from .compiled_graphs import Graph
from .compiler_hooks import COMPILER

_MOST_FLOATS = 1 << 12
_MOST_INTEGERS = 1 << 20
"""Eager ops on tensors up to these sizes do run, since masks and positions steer a model's code."""


@contextmanager
def nothing_computed() -> Iterator[None]:
    """No binary is built, no graph computes, and the memory of a large tensor is never touched."""
    hollow = _Hollow()
    with COMPILER.without_building(), COMPILER.watching(hollow.inside), dispatch.inner_ops(hollow):
        yield


class _Hollow:
    def __init__(self) -> None:
        from torch._subclasses.fake_tensor import FakeTensorMode

        self._fake = FakeTensorMode(allow_fallback_kernels=False)
        self._graphs_entered = 0

    @contextmanager
    def inside(self, graph: Graph) -> Iterator[None]:
        """No kernel writes a graph's outputs, so they are cleared as they are allocated."""
        if graph.namespace and (allocate := graph.namespace.get("empty_strided_cpu")):
            plain = getattr(allocate, "plain", allocate)

            def allocate_cleared(*args: Any) -> torch.Tensor:
                with torch._C._DisableTorchDispatch():
                    return _cleared(plain(*args))

            vars(allocate_cleared)["plain"] = plain
            graph.namespace["empty_strided_cpu"] = allocate_cleared
        self._graphs_entered += 1
        try:
            yield
        finally:
            self._graphs_entered -= 1

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tracer = sys.gettrace()
        sys.settrace(None)  # Working out shapes is no part of the workload's Python.
        try:
            return self._shapes_only(op, args, kwargs)
        finally:
            sys.settrace(tracer)

    def _shapes_only(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        must_not_run = self._graphs_entered or op.namespace not in ("aten", "prims", "profiler")
        if (
            op.is_view
            or torch.Tag.inplace_view in op.tags
            or not all(map(_is_plain, inputs))
            or _is_for_spyres_compiler(op, inputs, kwargs)
            or (inputs and not must_not_run and all(map(_is_small, inputs)))
        ):
            return op(*args, **kwargs)
        # An op that has no rule for its shapes, or whose result depends on values, has to run.
        with suppress(RuntimeError):
            result, given = self._faked(op, args, kwargs)
            outputs = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
            if must_not_run or inputs or not all(map(_is_small, outputs)):
                return tree_map_only(torch.Tensor, lambda x: _real(x, given), result)
        return op(*args, **kwargs)

    def _faked(self, op: Any, args: Any, kwargs: Any) -> tuple[Any, dict[int, Any]]:
        """Return the result on fake tensors, and each fake input together with its real one."""
        given = {}

        def fake(real: torch.Tensor) -> torch.Tensor:
            faked = _empty_like(real)
            given[id(faked)] = faked, real
            return faked

        with self._fake:
            args, kwargs = tree_map_only(torch.Tensor, fake, (args, kwargs))
            return op(*args, **kwargs), given


def _is_for_spyres_compiler(op: Any, inputs: list[torch.Tensor], kwargs: dict[str, Any]) -> bool:
    """Spyre compiles each eager op, and its tensors hold no data. It draws numbers on the host."""
    devices = [*(each.device for each in inputs), kwargs.get("device")]
    on_spyre = any(each and each.type == "spyre" for each in devices)
    return on_spyre and (
        "attention" in op.name() or torch.Tag.nondeterministic_seeded not in op.tags
    )


def _real(fake: torch.Tensor, given: dict[int, Any]) -> torch.Tensor:
    if id(fake) not in given:
        return _cleared(_empty_like(fake))
    real: torch.Tensor = given[id(fake)][1]
    return real if real.shape == fake.shape else real.resize_(fake.shape)


def _empty_like(tensor: torch.Tensor) -> torch.Tensor:
    size, stride = tensor.shape, tensor.stride()
    return torch.empty_strided(size, stride, dtype=tensor.dtype, device=tensor.device)


def _cleared(tensor: torch.Tensor) -> torch.Tensor:
    """Eager code may go on to use a small tensor as an index or a condition."""
    if _is_small(tensor) and tensor.device.type not in ("meta", "spyre"):
        with torch._C._DisableTorchDispatch():
            whole = torch.empty(0, dtype=torch.uint8, device=tensor.device)
            whole.set_(tensor.untyped_storage()).zero_()
    return tensor


def _is_small(tensor: torch.Tensor) -> bool:
    return tensor.numel() <= (_MOST_FLOATS if tensor.is_floating_point() else _MOST_INTEGERS)


def _is_plain(tensor: torch.Tensor) -> bool:
    ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    return ordinary and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)
