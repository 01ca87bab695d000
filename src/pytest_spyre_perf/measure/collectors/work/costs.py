"""What one op costs, from its arguments and what it returned."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ....torch_private import dispatch
from .flops import Formula, formula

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
_COSTLY_ELEMENTS = 1024


@dataclass(slots=True)
class Cost:
    """Of one op, or of all the calls of one."""

    flops: int = 0
    traffic: int = 0
    allocated: int = 0
    syncs: int = 0
    size: int = 0
    """How many ops did the work."""
    predicted_ms: float = 0.0
    on_card: bool = False
    inner: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Kind:
    """What an op's name and schema say."""

    name: str
    composite: bool
    flops: Formula | None
    moves_data: bool
    allocates: bool
    syncs: bool
    mutates_first: bool
    reads_first: bool
    reads: bool
    gathers: bool
    scatters: bool


@functools.cache
def kind_of(op: Any) -> Kind:
    """Worked out once for each op."""
    schema = dispatch.schema(op)
    short = schema.name.removeprefix("aten::")
    view = op.is_view or torch.Tag.inplace_view in op.tags
    first = schema.arguments[0].alias_info if schema.arguments else None
    return Kind(
        schema.name,
        composite=dispatch.is_composite(op) and not _WHOLE.fullmatch(short),
        flops=formula(short, pointwise=torch.Tag.pointwise in op.tags),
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
        kind = kind_of(op)
        # In inference mode composite ops arrive whole. So do those that a device runs itself.
        if kind.composite and not dispatch.has_own_kernel(op, tensors(args)):
            with dispatch.inner_ops(inner):
                return op.decompose(*args, **kwargs)
        result = op(*args, **kwargs)
        _add(cost, kind, args, kwargs, tensors([result]))
        return result

    if not kind_of(op).composite:
        return inner(op, args, kwargs)
    with dispatch.inner_ops(inner):
        return op(*args, **kwargs)


def tensors(values: Sequence[Any]) -> list[torch.Tensor]:
    """Those among an op's arguments or results."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], int):
            found += tensors(value)
    return found


def _add(
    cost: Cost, kind: Kind, args: Sequence[Any], kwargs: dict[str, Any], outputs: list[torch.Tensor]
) -> None:
    cost.size += 1
    if kind.allocates:
        cost.allocated += sum(map(_bytes, outputs))
    if not kind.moves_data:
        return
    cost.inner.add(kind.name)
    inputs = tensors([*args, *(value for name, value in kwargs.items() if name != "out")])
    outputs = outputs or (tensors(args[:1]) if kind.mutates_first else [])
    written = sum(map(_bytes, outputs))
    read = sum(map(_bytes, inputs[0 if kind.reads_first else 1 :])) if kind.reads else 0
    if kind.gathers:  # They read only the rows that they return.
        read += written - _bytes(inputs[0])
    elif kind.scatters:
        read, written = read - _bytes(inputs[0]), _bytes(inputs[-1])
    cost.traffic += read + written
    to_host = bool(inputs and outputs) and outputs[0].is_cpu and not inputs[-1].is_cpu
    cost.on_card |= not all(each.is_cpu for each in (*inputs, *outputs))
    cost.syncs += kind.syncs or to_host
    numbers = [each for each in inputs if each.is_floating_point() or each.is_complex()]
    if numbers and kind.flops:
        cost.flops += kind.flops(args, outputs)
    elif sum(each.numel() for each in numbers) >= _COSTLY_ELEMENTS:
        cost.unknown.add(kind.name)


def _bytes(tensor: torch.Tensor) -> int:
    """An expanded dimension is one row, however long it looks."""
    count = tensor.numel()
    if count and tensor.layout is torch.strided and not tensor.is_nested:
        for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
            count //= 1 if stride else length
    return count * tensor.element_size()
