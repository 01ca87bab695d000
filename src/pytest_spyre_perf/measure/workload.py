"""The callable under test, with its arguments."""

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..torch_private import writes

Arguments = tuple[tuple[Any, ...], Mapping[str, Any]]
_MAX_DEPTH = 6
_MAX_VISITS = 20_000


@dataclass(frozen=True)
class Workload:
    """`setup` runs untimed before each call."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    setup: Callable[[], Any] | None = None

    def call(self) -> Any:
        """One call, with its setup."""
        args, kwargs = self.prepare()
        return self.fn(*args, **kwargs)

    def prepare(self) -> Arguments:
        """The arguments of the next call."""
        fresh = self.setup() if self.setup else None
        match fresh:
            case None:
                return self.args, self.kwargs
            case (tuple() as args, dict() as kwargs):
                return args, {**self.kwargs, **kwargs}
            case tuple() | list():
                return tuple(fresh), self.kwargs
            case Mapping():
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


def refuse_lazy(output: object) -> None:
    """A coroutine or generator has done none of its work when the call returns."""
    if inspect.isawaitable(output) or inspect.isasyncgen(output):
        if inspect.iscoroutine(output):
            output.close()
        raise InputError(
            "the workload is async, so a call returns before its work is done; "
            "measure `lambda: asyncio.run(fn())`"
        )
    if inspect.isgenerator(output) or isinstance(output, map | filter):
        raise InputError(
            "the workload returns a generator, so a call does none of its work; "
            "measure `lambda: list(fn())`"
        )


def signature(arguments: Arguments) -> str:
    """Shapes and dtypes of the tensors among the arguments. Modules and scalars are left out."""
    args, kwargs = arguments
    labelled = [("", value) for value in args] + [(f"{k}=", kwargs[k]) for k in sorted(kwargs)]
    shapes = [
        f"{label}{str(value.dtype).removeprefix('torch.')}[{_shape(value)}]"
        for label, argument in labelled
        for value in _reachable(argument, objects=False)
        if isinstance(value, torch.Tensor | np.ndarray)
    ]
    runs = ((shape, len(list(same))) for shape, same in itertools.groupby(shapes))
    return ", ".join(shape if count == 1 else f"{shape} x{count}" for shape, count in runs)


def _shape(value: Any) -> str:
    return "nested" if getattr(value, "is_nested", False) else ",".join(map(str, value.shape))


def state(fn: Callable[..., Any], arguments: Arguments) -> list[object]:
    """A value that changes when a call writes to, or grows, a tensor that it is given."""
    held: list[Any] = [*arguments[0], *arguments[1].values()]
    if isinstance(fn, functools.partial):
        held += [fn.args, fn.keywords]
    elif inspect.isfunction(fn):
        held += inspect.getclosurevars(fn).nonlocals.values()
    elif isinstance(getattr(fn, "__self__", None), torch.Tensor):
        held.append(fn.__self__)  # type: ignore[attr-defined]
    return [
        (_shape(value), writes(value))
        for value in _reachable(held, objects=True)
        if isinstance(value, torch.Tensor)
    ]


def _reachable(root: object, *, objects: bool) -> Iterator[object]:
    stack = [(root, 0)]
    for _ in range(_MAX_VISITS):
        if not stack:
            return
        value, depth = stack.pop()
        yield value
        if depth < _MAX_DEPTH:
            stack += [(child, depth + 1) for child in reversed(_children(value, objects))]


def _children(value: Any, objects: bool) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value[:_MAX_VISITS])
    if isinstance(value, Mapping):
        return [value[key] for key in sorted(itertools.islice(value, _MAX_VISITS), key=str)]
    if callable(value) or inspect.ismodule(value) or isinstance(value, torch.Tensor):
        return []
    if objects or dataclasses.is_dataclass(value):
        return list(getattr(value, "__dict__", {}).values())
    return []
