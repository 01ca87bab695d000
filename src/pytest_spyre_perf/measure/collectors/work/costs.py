"""This module works out what one op costs, from its arguments and what it returned."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ....torch_private import dispatch
from . import flops
from .storage import is_sparse, stored_bytes, tensors, unpacked

# Each device takes these apart in its own way, so they are counted whole.
_WHOLE = re.compile(r"linear|scaled_dot_product_attention|lstm|gru|rnn_tanh|rnn_relu")
_TOUCHES_NOTHING = re.compile(
    r"(?:new_)?empty\w*|_unsafe_view|resize_|set_|_assert\w*|is_\w+|sym_\w+"
)
_READS_NO_INPUT = re.compile(r"\w+_like|new_\w+")
_OVERWRITES = re.compile(r"copy_|fill_|zero_|normal_|uniform_|bernoulli_|random_")
_GATHERS = re.compile(r"embedding|index|_unsafe_index|index_select|gather|take")
_SCATTERS = re.compile(r"(?:index_(?:put|copy|add|fill)|_index_put_impl|scatter(?:_add)?|put)_")
_SYNCS = re.compile(r"_local_scalar_dense|equal|nonzero|masked_select|_?unique\w*")


@dataclass(slots=True)
class Cost:
    """This is the cost of one call of an op, or the sum over all its calls."""

    flops: int = 0
    traffic: int = 0
    allocated: int = 0
    syncs: int = 0
    size: int = 0
    """`size` says how many ops did the work."""
    predicted_ms: float = 0.0
    on_card: bool = False
    inner: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)
    """`unknown` holds the costly ops whose FLOPs could not be counted."""


@dataclass(frozen=True)
class OpFacts:
    """This record holds what an op's name and schema say about its cost."""

    name: str
    composite: bool
    moves_data: bool
    allocates: bool
    syncs: bool
    mutates_first: bool
    reads_first: bool
    reads: bool
    gathers: bool
    scatters: bool


@functools.cache
def facts_of(op: Any) -> OpFacts:
    """The facts are worked out once for each op."""
    schema = dispatch.schema(op)
    short = schema.name.removeprefix("aten::")
    view = op.is_view or torch.Tag.inplace_view in op.tags
    first = schema.arguments[0].alias_info if schema.arguments else None
    return OpFacts(
        schema.name,
        composite=dispatch.is_composite(op) and not _WHOLE.fullmatch(short),
        moves_data=not (view or _TOUCHES_NOTHING.fullmatch(short)),
        allocates=not (view or schema.is_mutable or short == "_unsafe_view")
        or ("batch_norm" in short and not view),
        syncs=bool(_SYNCS.fullmatch(short)),
        mutates_first=bool(first and first.is_write),
        reads_first=not _OVERWRITES.fullmatch(short),
        reads=not _READS_NO_INPUT.fullmatch(short),
        gathers=bool(_GATHERS.fullmatch(short)),
        scatters=bool(_SCATTERS.fullmatch(short)),
    )


def run(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], cost: Cost) -> Any:
    """Run an op, and add to `cost` what it does."""

    def inner(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if dispatch.has_wrapper_subclass(args):
            return NotImplemented  # The subclass then runs its own ops, which come back here.
        # In inference mode composite ops arrive whole. So do those that a device runs itself.
        if facts_of(op).composite and not dispatch.has_own_kernel(op, tensors(args)):
            with dispatch.inner_ops(inner):
                return op.decompose(*args, **kwargs)
        result = op(*args, **kwargs)
        _add(cost, op, args, kwargs, result)
        return result

    if not (facts_of(op).composite or dispatch.is_transformed(args)):
        return inner(op, args, kwargs)
    size = cost.size
    with dispatch.inner_ops(inner):
        result = op(*args, **kwargs)
    if cost.size == size and dispatch.has_wrapper_subclass(args) and tensors([result]):
        _add(cost, op, args, kwargs, result)  # This subclass hides the ops that it runs.
    return result


def _add(cost: Cost, op: Any, args: Sequence[Any], kwargs: dict[str, Any], result: object) -> None:
    facts, outputs = facts_of(op), tensors([result])
    cost.size += 1
    if facts.allocates:
        cost.allocated += sum(map(stored_bytes, outputs))
    if not facts.moves_data:
        return
    cost.inner.add(facts.name)
    args = unpacked(args) if op.namespace == "quantized" else args
    inputs = tensors([*args, *(value for name, value in kwargs.items() if name != "out")])
    outputs = outputs or (tensors(args[:1]) if facts.mutates_first else [])
    written = sum(map(stored_bytes, outputs))
    read = sum(map(stored_bytes, inputs[0 if facts.reads_first else 1 :])) if facts.reads else 0
    if facts.gathers:  # They read only the rows that they return.
        read += written - stored_bytes(inputs[0])
    elif facts.scatters or (facts.mutates_first and len(inputs) == 2 and is_sparse(inputs[1])):
        read, written = read - stored_bytes(inputs[0]), stored_bytes(inputs[-1])
    cost.traffic += read + written
    to_host = bool(inputs and outputs) and outputs[0].is_cpu and not inputs[-1].is_cpu
    cost.on_card |= not all(each.is_cpu for each in (*inputs, *outputs))
    cost.syncs += facts.syncs or to_host
    counted = flops.count(op, args, kwargs, result, inputs, outputs)
    if counted is None:
        cost.unknown.add(facts.name)
    else:
        cost.flops += counted
