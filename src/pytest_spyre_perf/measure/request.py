"""This module holds a workload together with how it is to be measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from ..text.errors import InputError
from .interference import logs_quietened
from .unfinished import unfinished
from .workload import Workload


@dataclass(frozen=True)
class Request:
    """A request is what a test asks to have measured."""

    workload: Workload
    warmup: int | None = None
    iterations: int | None = None
    grad: bool = False
    items: float | None = None
    least_samples: int = 0
    max_time_s: float | None = None
    notes: tuple[str, ...] = ()
    lenient: bool = False
    """A suite for another runner is `lenient`: its unfinished work is noted, and not refused."""

    def call_once(self) -> Any:
        """Call the workload once, without measuring it."""
        with torch.set_grad_enabled(self.grad), self.explained(), logs_quietened(repeated=False):
            output = self.workload.call()
        self.check(output)
        return output

    def check(self, output: object) -> list[str]:
        """Refuse an output whose work is still to come, or return a note on it."""
        if (why := unfinished(output)) and not self.lenient:
            raise InputError(why)
        return [why] if why else []

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Add the remedy to an error that measuring itself causes."""
        __tracebackhide__ = True
        try:
            yield
        except RuntimeError as error:
            if not (self.grad or self.lenient) and "does not require grad" in str(error):
                remedy = "gradients are off while measuring, so use measure(..., grad=True)"
                error.args = (f"{error}; {remedy}",)
            raise
