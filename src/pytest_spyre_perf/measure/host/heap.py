"""This module puts glibc's heap in the same state in every process, whichever tests ran."""

import ctypes
import mmap
import platform

import numpy as np

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

_LARGEST_KEPT = 31 << 20
"""Once glibc has freed a block this large, it keeps smaller ones, and twice as much in all."""

_BLOCKS_MIB = (1, 1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 16)
"""The blocks have several sizes, as each lands in the gaps that a like tensor would take."""


def trim() -> None:
    """Give back the holes that freed tensors leave, which would add up over a large suite."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def settle() -> None:
    """Leave free memory that costs no page fault, with its physical pages in a random order.

    A process is often handed its pages in order. Tensors whose size is a power of two then lie
    whole MiBs apart, and an Intel core takes a read of one for a read of what it just wrote to
    the other. That made one process in three 50% slower.
    """
    if not (libc := _GLIBC):
        return
    random = np.random.default_rng()
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    libc.free(libc.malloc(_LARGEST_KEPT))
    trim()
    blocks = [(libc.malloc(mib << 20), mib << 20) for mib in _BLOCKS_MIB]
    for address, size in blocks:
        if address:  # A page is assigned when it is first written.
            block = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
            block[random.permutation(size // mmap.PAGESIZE) * mmap.PAGESIZE] = 0
    for address, _ in blocks:
        libc.free(address)
