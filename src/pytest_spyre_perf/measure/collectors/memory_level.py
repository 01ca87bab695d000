"""This module reads how much memory is in use, cheaply enough to ask around any few calls."""

import ctypes
import gc
import sys
from dataclasses import dataclass

import torch

SMALL_OBJECT = 512
"""Python serves objects of up to this many bytes from its own pools, and only counts them."""
_SPARE_TUPLES, _SPARE_TUPLE_LENGTHS = 2000, range(1, 21)


class _MallocInfo(ctypes.Structure):
    """This mirrors glibc's `struct mallinfo2`."""

    _names = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _names.split()]


_mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) if sys.platform == "linux" else None
if _mallinfo:
    _mallinfo.restype = _MallocInfo


@dataclass(frozen=True)
class Level:
    """A level is the memory in use at one moment, or the difference between two moments."""

    bytes: float
    """`bytes` is what malloc and the card's allocator have handed out, tensors included."""
    small_objects: float

    def growth_since(self, earlier: "Level", calls: float) -> "Level":
        """Return how much each of `calls` calls added."""
        objects = self.small_objects - earlier.small_objects
        return Level((self.bytes - earlier.bytes) / calls, objects / calls)

    @property
    def least_bytes(self) -> float:
        """Return the total if every small object were as small as it can be."""
        return self.bytes + 16 * self.small_objects

    @property
    def rough_bytes(self) -> float:
        """Return a total that is at least half the true one, whatever the small objects' sizes."""
        return self.bytes + SMALL_OBJECT / 2 * self.small_objects


def level(device: torch.device) -> Level:
    """Read the host's heap, and the allocator of a GPU."""
    info = _mallinfo() if _mallinfo else _MallocInfo()
    on_card = 0
    if device.type in ("cuda", "xpu"):
        on_card = getattr(torch, device.type).memory_allocated(device)
    return Level(info.uordblks + info.hblkhd + on_card, sys.getallocatedblocks())


def tidied_level(device: torch.device, generation: int) -> Level:
    """Read the level with no garbage up to this generation, and Python's own stores in one state.

    Python caches the attribute names that a model builds as it runs, and keeps freed tuples for
    reuse. Either would look like a leak for hundreds of calls, so the first is emptied and the
    second is filled. A full collection empties the second by itself, but it takes long.
    """
    gc.collect(generation)
    sys._clear_type_cache()
    if generation < 2:
        for length in _SPARE_TUPLE_LENGTHS:
            list(map(tuple, [[None] * length] * _SPARE_TUPLES))
    return level(device)


def sees_tensors(device: torch.device) -> bool:
    """Say whether `level` follows tensors here. It does not on Spyre, or with another malloc."""
    before, tensor = level(device), torch.empty(1 << 20, dtype=torch.float16, device=device)
    return level(device).bytes - before.bytes > tensor.nbytes / 2
