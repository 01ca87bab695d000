"""This module finds how much a tensor really holds, which its shape tells only if it is dense."""

from collections.abc import Sequence
from typing import Any

import torch

_INDICES = {
    torch.sparse_coo: ("_indices",),
    torch.sparse_csr: ("crow_indices", "col_indices"),
    torch.sparse_bsr: ("crow_indices", "col_indices"),
    torch.sparse_csc: ("ccol_indices", "row_indices"),
    torch.sparse_bsc: ("ccol_indices", "row_indices"),
}


def tensors(values: Sequence[Any]) -> list[torch.Tensor]:
    """Return the tensors among an op's arguments or results."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], int):
            found += tensors(value)
    return found


def unpacked(args: Sequence[Any]) -> list[Any]:
    """Return the arguments of a quantized op, with its packed weights opened into a list of
    tensors."""
    return [
        tensors([arg.__getstate__()]) if isinstance(arg, torch.ScriptObject) else arg
        for arg in args
    ]


def is_sparse(tensor: torch.Tensor) -> bool:
    """Say whether a tensor stores only some of its entries, in any of torch's sparse layouts."""
    return tensor.layout in _INDICES


def density(tensor: torch.Tensor) -> float:
    """Return the share of a sparse tensor's entries that are stored."""
    return _values(tensor).numel() / max(1, tensor.numel())


def stored_bytes(tensor: torch.Tensor) -> int:
    """An expanded dimension is one row, however long it looks."""
    if is_sparse(tensor):
        indices = [getattr(tensor, name)() for name in _INDICES[tensor.layout]]
        return sum(map(stored_bytes, [_values(tensor), *indices]))
    count = tensor.numel()
    if count and tensor.layout is torch.strided and not tensor.is_nested:
        for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
            count //= 1 if stride else length
    return count * tensor.element_size()


def _values(tensor: torch.Tensor) -> torch.Tensor:
    return tensor._values() if tensor.is_sparse else tensor.detach().values()
