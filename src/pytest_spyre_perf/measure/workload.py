"""This module holds the callable under test, with its arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..text.errors import InputError
from .tokens import Tokens

Arguments = tuple[tuple[Any, ...], Mapping[str, Any]]


@dataclass(frozen=True)
class Workload:
    """A workload is a callable with its arguments. Its `setup` runs untimed before each call."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    setup: Callable[[], Any] | None = None
    tokens: Tokens = field(default_factory=Tokens)

    def call(self) -> Any:
        """Make one call, with its setup."""
        args, kwargs = self.prepare()
        return self.fn(*args, **kwargs)

    def prepare(self) -> Arguments:
        """Run the setup, and return the arguments of the next call."""
        fresh = self.setup() if self.setup else None
        match fresh:
            case None:
                return self.args, self.kwargs
            case (tuple() as args, dict() as kwargs):
                return args, {**self.kwargs, **kwargs}
            case tuple() | list():
                return tuple(fresh), self.kwargs
            case Mapping() if not hasattr(type(fresh), "__torch_function__"):  # No TensorDict.
                return self.args, {**self.kwargs, **fresh}
        if len(self.args) > 1:
            raise InputError(
                f"setup() returned one {type(fresh).__name__} for a call with {len(self.args)} "
                "arguments; return a tuple of them all, or None"
            )
        # `lambda: cache.zero_()` returns a value by accident.
        return ((fresh,) if self.args or _takes_one(self.fn) else ()), self.kwargs


def _takes_one(fn: Callable[..., Any]) -> bool:
    try:
        inspect.signature(fn).bind_partial(None)
    except TypeError:
        return False
    except ValueError:  # A builtin with no signature.
        pass
    return True
