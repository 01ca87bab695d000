"""This module lays a tensor out in a Spyre card's memory, as torch-spyre's manual describes it.

Memory is cut into sticks of 128 bytes. One dimension of a tensor runs along the sticks, and is
padded to a whole number of them. The names here are those of torch-spyre's interface file.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import torch

from ..rules.spyre import BITS, STICK_BYTES

_NO_DIMENSION = -1


class _Named(IntEnum):
    """Generated code holds the text of these members, so that text must be valid Python."""

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, _: str) -> str:
        return str(self)


class _Format(_Named):
    def elems_per_stick(self) -> int:
        return 8 * STICK_BYTES // BITS[self.name]


DataFormats: Any = _Format("DataFormats", list(BITS), start=0)  # type: ignore[call-arg,arg-type]


class ElementArrangement(_Named):
    """These are the orders that the elements within a stick can have."""

    STANDARD = 0
    DL16_TO_FP32 = 1
    QFP8CH = 2
    EXX2 = 3
    FP32_TO_DL16 = 4
    QFP8WT = 5


_FORMAT_OF = {
    torch.float16: "SEN169_FP16",
    torch.bfloat16: "SEN169_FP16",
    torch.bool: "SEN169_FP16",
    torch.float32: "IEEE_FP32",
    torch.int32: "IEEE_INT32",
    torch.int64: "IEEE_INT32",
    torch.int16: "SENINT16",
    torch.int8: "SENINT8",
    torch.uint8: "SENUINT32",
    torch.float8_e4m3fn: "SEN143_FP8",
    torch.float8_e5m2: "SEN152_FP8",
}


def get_device_dtype(dtype: torch.dtype) -> Any:
    """Return the format in which a card holds this dtype."""
    return DataFormats[_FORMAT_OF.get(dtype, "INVALID")]


def get_elem_in_stick(dtype: torch.dtype) -> int:
    """Return how many elements of this dtype fill a stick."""
    if dtype not in _FORMAT_OF:
        raise RuntimeError(f"Spyre has no format for {dtype}; use float16, bfloat16 or float32")
    return int(get_device_dtype(dtype).elems_per_stick())


class SpyreTensorLayout:
    """A layout is made from a host tensor's size and dtype, or directly from its own fields."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        from_host = any(isinstance(each, torch.dtype) for each in (*args, *keywords.values()))
        if not from_host:
            self._set(*args, **keywords)
        elif len(args) + len(keywords) == 2:
            self._set_default(*args, **keywords)
        else:
            self._set_ordered(*args, **keywords)

    def _set(
        self,
        device_size: Sequence[int],
        stride_map: Sequence[int],
        device_dtype: Any,
        element_arrangement: ElementArrangement = ElementArrangement.STANDARD,
    ) -> None:
        self._size, self._strides = tuple(map(int, device_size)), tuple(map(int, stride_map))
        self.device_dtype, self.element_arrangement = device_dtype, element_arrangement

    def _set_default(self, host_size: Sequence[int], dtype: torch.dtype) -> None:
        strides = [math.prod(host_size[i + 1 :]) for i in range(len(host_size))]
        self._set_ordered(host_size, strides, dtype, range(len(host_size)))

    def _set_ordered(
        self,
        host_size: Sequence[int],
        host_strides: Sequence[int],
        dtype: torch.dtype,
        dim_order: Sequence[int],
        element_arrangement: ElementArrangement = ElementArrangement.STANDARD,
    ) -> None:
        """The last of `dim_order` runs along the sticks, and the first is tiled with it."""
        stick = get_elem_in_stick(dtype)

        def extent(dim: int) -> tuple[int, int]:
            """A dimension of length one, or the one that a sparse layout adds, has no stride."""
            length = 1 if dim == _NO_DIMENSION else int(host_size[dim])
            return length, _NO_DIMENSION if length == 1 else int(host_strides[dim])

        *outer, (length, stride) = [extent(int(dim)) for dim in dim_order or [_NO_DIMENSION]]
        sticks = math.ceil(length / stick), stride * stick if stride >= 0 else _NO_DIMENSION
        size, strides = zip(*outer[1:], sticks, *outer[:1], (stick, stride), strict=True)
        self._set(size, strides, get_device_dtype(dtype), element_arrangement)

    @property
    def device_size(self) -> list[int]:
        """Return the length of each dimension on the card, with its padding."""
        return list(self._size)

    @property
    def stride_map(self) -> list[int]:
        """Return for each dimension on the card, how far one step along it moves on the host."""
        return list(self._strides)

    def elems_per_stick(self) -> int:
        return int(self.device_dtype.elems_per_stick())

    def with_element_arrangement(self, arrangement: ElementArrangement) -> "SpyreTensorLayout":
        """Return the same layout with another order within its sticks."""
        return SpyreTensorLayout(self._size, self._strides, self.device_dtype, arrangement)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpyreTensorLayout) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._size, self._strides, self.device_dtype, self.element_arrangement))

    def __repr__(self) -> str:
        fields = [
            f"device_size={self.device_size}",
            f"stride_map ={self.stride_map}",
            f"device_dtype={self.device_dtype}",
        ]
        if self.element_arrangement is not ElementArrangement.STANDARD:
            fields.append(f"element_arrangement={self.element_arrangement}")
        return f"SpyreTensorLayout({', '.join(fields)})"
