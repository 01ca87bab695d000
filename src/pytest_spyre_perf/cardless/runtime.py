"""This module stands for `torch_spyre._C`, on a card that allocates nothing and runs nothing.

Each public name here is one of theirs, and `loading` hands out no other.
"""

import enum
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from ..torch_private import dataless
from .layouts import DataFormats as DataFormats
from .layouts import ElementArrangement as ElementArrangement
from .layouts import SpyreTensorLayout as SpyreTensorLayout
from .layouts import get_device_dtype as get_device_dtype
from .layouts import get_elem_in_stick as get_elem_in_stick

AIUPTI_ACTIVITY_NAME_MAX_BYTES = 127
SymbolicArgKind = enum.Enum("SymbolicArgKind", "kAddress kDimension")
SpyreDeviceState = enum.Enum("SpyreDeviceState", "Ok NotInitialized StreamError")


@dataclass
class SymbolicArg:
    """A symbolic argument is an address or a size that a launch is given."""

    kind: SymbolicArgKind
    tensor_id: int
    dim_index: int = -1
    value: int = -1


class NativePermutationLayoutSolver:
    """Their C++ packer only speeds up their Python one, which they test to give equal results."""

    def __new__(cls, *args: Any) -> Any:
        from torch_spyre._inductor.scratchpad import permutation_layout

        return permutation_layout.PermutationBasedLayoutSolver(*args)


def allocate(size: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Return a tensor with the default layout."""
    layout = SpyreTensorLayout(size, strides, dtype, range(len(size)))
    return spyre_empty_with_layout(size, strides, dtype, layout)


def spyre_empty_with_layout(
    size: Sequence[int], strides: Sequence[int], dtype: torch.dtype, layout: SpyreTensorLayout
) -> torch.Tensor:
    return _with_layout(dataless.tensor(size, strides, dtype), layout)


def empty_with_layout(
    size: Sequence[int], layout: SpyreTensorLayout, dtype: torch.dtype | None, *_: object
) -> torch.Tensor:
    """Return a tensor with this layout, whose strides on the host are contiguous."""
    strides = [math.prod(size[i + 1 :]) for i in range(len(size))]
    return spyre_empty_with_layout(size, strides, dtype or torch.get_default_dtype(), layout)


def get_spyre_tensor_layout(tensor: torch.Tensor) -> SpyreTensorLayout:
    """The layout is kept on the storage, since a view has that of the tensor that it is of."""
    layout: SpyreTensorLayout = vars(tensor.untyped_storage())["layout"]
    return layout


def set_spyre_tensor_layout(tensor: torch.Tensor, layout: SpyreTensorLayout) -> None:
    """Say that the tensor's memory now has this layout."""
    vars(tensor.untyped_storage())["layout"] = layout


def as_strided_with_layout(
    base: torch.Tensor,
    size: Sequence[int],
    strides: Sequence[int],
    offset: int | None,
    layout: SpyreTensorLayout,
) -> torch.Tensor:
    """Return a tensor that reads the memory of `base` with another layout."""
    offset = int(base.storage_offset()) if offset is None else offset
    address = base.untyped_storage().data_ptr()
    return _with_layout(dataless.tensor(size, strides, base.dtype, offset, address), layout)


def reinterpret_tensor_with_layout(
    base: torch.Tensor, size: Sequence[int], strides: Sequence[int], further: int, layout: Any
) -> torch.Tensor:
    """Return a view with another layout, `further` elements past the start of `base`."""
    return as_strided_with_layout(base, size, strides, int(base.storage_offset()) + further, layout)


def reinterpret_tensor(
    base: torch.Tensor, size: Sequence[int], strides: Sequence[int], further: int = 0
) -> torch.Tensor:
    """Return the view that generated code takes, of a tensor on the card or on the host."""
    if base.is_cpu:
        return base.as_strided(size, strides, base.storage_offset() + further)
    layout = get_spyre_tensor_layout(base)
    return reinterpret_tensor_with_layout(base, size, strides, further, layout)


def copy_tensor(source: torch.Tensor, target: torch.Tensor, non_blocking: bool = False) -> None:
    """What comes back from the card is zero, since code may use it as an index."""
    if target.is_cpu:
        target.zero_()


def fill_tensor(tensor: torch.Tensor, value: float) -> torch.Tensor:
    return tensor


def encode_constant(value: float, data_format: Any) -> int:
    """Only the card would decode this, so any number that tells constants apart will do."""
    return int(struct.unpack("<I", struct.pack("<f", torch.tensor(value).item()))[0])


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def get_device_state() -> SpyreDeviceState:
    """Nothing runs, so nothing faults."""
    return SpyreDeviceState.Ok


def _get_default_generator(index: int = -1) -> torch.Generator:
    return _GENERATOR


def _with_layout(tensor: torch.Tensor, layout: SpyreTensorLayout) -> torch.Tensor:
    set_spyre_tensor_layout(tensor, layout)
    return tensor


def _nothing(*_: object, **__: object) -> None:
    pass


_GENERATOR = torch.Generator()
start_runtime = free_runtime = set_device = synchronize = set_downcast_warning = _nothing
prepare_kernel = launch_jobplan = register_kernel_provenance = _nothing
_logging = SimpleNamespace(
    LoggingConfig=SimpleNamespace(
        instance=lambda: SimpleNamespace(initialize_from_python=_nothing, set_log_file=_nothing)
    )
)
