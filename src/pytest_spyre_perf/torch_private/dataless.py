"""This module defines a device whose tensors have a shape and no data, as an outside backend."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

aten = torch.ops.aten
_CPU = torch._C.DispatchKey.CPU
_VIEWS = ("as_strided", "view", "_reshape_alias", "unfold", "set_.source_Storage_storage_offset")
"""The CPU's kernels for these ops only rearrange sizes and strides, so they serve any device."""

_addresses = itertools.count(1 << 40, 1 << 40)
"""Code compares addresses to find tensors that share memory. Nothing ever reads from one."""
_libraries: list[torch.library.Library] = []

Allocate = Callable[[Sequence[int], Sequence[int], torch.dtype], torch.Tensor]
"""An allocator makes a tensor from its size, its strides and its dtype."""


def is_supported() -> bool:
    """Say whether this torch lets Python define a device."""
    return hasattr(torch._C, "_acc")


def register(name: str, allocate: Allocate) -> None:
    """Give torch what a backend's C++ would: hooks, allocation, views and a choice of attention."""
    from torch.utils import backend_registration as defaults

    defaults.rename_privateuse1_backend(name)
    torch._C._acc.register_python_privateuseone_hook(defaults._DummyPrivateUse1Hook())
    torch._C._acc.register_python_privateuseone_device_guard(defaults._DummyDeviceGuard())

    def empty(size: Sequence[int], dtype: torch.dtype | None = None, **options: Any) -> Any:
        order = options.get("memory_format") or torch.contiguous_format
        strides = aten.empty.memory_format(size, device="meta", memory_format=order).stride()
        return empty_strided(size, strides, dtype)

    def empty_strided(size: Any, strides: Any, dtype: torch.dtype | None = None, **_: Any) -> Any:
        return allocate(size, strides, dtype or torch.get_default_dtype())

    def resize(tensor: torch.Tensor, size: Sequence[int], **options: Any) -> torch.Tensor:
        if list(tensor.shape) != list(size):
            fresh = empty(size, tensor.dtype, **options)
            tensor.set_(fresh.untyped_storage(), 0, fresh.shape, fresh.stride())
        return tensor

    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    kernels: dict[str, Callable[..., Any]]
    kernels = {"empty.memory_format": empty, "empty_strided": empty_strided, "resize_": resize}
    for view in _VIEWS:
        packet, _, overload = view.partition(".")
        op = getattr(getattr(aten, packet), overload or "default")
        kernels[view] = functools.partial(op._op_dk, _CPU)
    for op_name, kernel in kernels.items():
        library.impl(op_name, kernel, "PrivateUse1")
    _choose_overrideable_attention(name, library)


def tensor(
    size: Sequence[int],
    strides: Sequence[int],
    dtype: torch.dtype,
    offset: int = 0,
    address: int | None = None,
) -> torch.Tensor:
    """Return a tensor with a storage of its own, at a new address unless one is given."""
    made: torch.Tensor = torch._C._acc.create_empty_tensor((0,), dtype)
    last = offset + sum((length - 1) * step for length, step in zip(size, strides, strict=True))
    nbytes = (last + 1) * dtype.itemsize if math.prod(size) else 0
    storage = torch._C._construct_storage_from_data_pointer(
        address or next(_addresses), made.device, nbytes
    )
    with torch._C._DisableTorchDispatch():
        aten.set_.source_Storage_storage_offset._op_dk(_CPU, made, storage, offset, size, strides)
    return made


def _choose_overrideable_attention(device: str, library: torch.library.Library) -> None:
    """torch asks only C++ which attention a device has, and otherwise takes the unfused one."""
    op = aten.scaled_dot_product_attention.default
    composite = torch._C.DispatchKey.CompositeImplicitAutograd

    def attention(
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attn_mask: torch.Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        **options: Any,
    ) -> Any:
        tensors = query, key, value
        if query.device.type != device:
            return op._op_dk(composite, *tensors, attn_mask, dropout_p, is_causal, **options)
        if attn_mask is not None and attn_mask.dtype is torch.bool:
            hidden = torch.scalar_tensor(-math.inf, dtype=query.dtype, device=query.device)
            attn_mask = torch.where(attn_mask, 0.0, hidden)
        return aten._scaled_dot_product_fused_attention_overrideable(
            *tensors, attn_mask, dropout_p, is_causal, False, scale=options.get("scale")
        )[0]

    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl(op, attention, key)
    op.py_impl(composite)(attention)
