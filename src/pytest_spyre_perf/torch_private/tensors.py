"""This module holds the private names of tensors and futures."""

from contextlib import AbstractContextManager, suppress

import torch


def writes(tensor: torch.Tensor) -> int:
    """Return how often a tensor has been written to, where torch counts that."""
    with subclasses_bypassed(), suppress(RuntimeError):
        return int(torch.Tensor._version.__get__(tensor))  # type: ignore[attr-defined]
    return 0


def subclasses_bypassed() -> AbstractContextManager[object]:
    """No `__torch_function__` runs inside this."""
    bypassed: AbstractContextManager[object] = torch._C.DisableTorchFunction()
    return bypassed


def future_types() -> tuple[type, ...]:
    """`torch.jit.fork` and collectives return the base of `torch.futures.Future`."""
    return (torch._C.Future,)
