"""This module looks at what a workload holds, without running any code of its objects.

So nothing here can raise, consume an iterator or wait for a device. An object is read through the
built-in type that it extends, and `isinstance` is avoided since it asks the object for its class.
"""

import functools
import gc
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import (
    BuiltinMethodType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    ModuleType,
)
from typing import Any

import numpy as np
import torch

from ..stats.work import digest
from ..torch_private.tensors import subclasses_bypassed, writes
from .workload import Arguments

_MAX_DEPTH = 6
_MAX_OBJECTS = 20_000
_PLAIN = (str, int, float, bool, type(None))


def is_a(value: object, kind: type | tuple[type, ...]) -> bool:
    """Do what `isinstance` does, but by the value's real type."""
    try:
        return issubclass(type(value), kind)
    except Exception:  # An abstract class hashes the type, which a metaclass can refuse.
        return False


def signature(arguments: Arguments) -> str:
    """Describe the shapes and dtypes of the tensors among the arguments. Modules are left out."""
    args, kwargs = arguments
    labelled = [("", value) for value in args] + [(f"{k}=", kwargs[k]) for k in sorted(kwargs)]
    shapes = [
        label + _described(value)
        for label, argument in labelled
        for value in reachable(argument, objects=False, most=_MAX_OBJECTS // (len(args) // 20 + 1))
        if is_a(value, (torch.Tensor, np.ndarray))
    ]
    runs = ((shape, len(list(same))) for shape, same in itertools.groupby(shapes))
    return ", ".join(shape if count == 1 else f"{shape} x{count}" for shape, count in runs)


def captured(fn: Any) -> dict[str, str]:
    """Return what a function brings to a call in place of arguments, by the name that it has there.

    These are the shapes of the tensors that it uses from outside, and a lambda's own numbers.
    """
    if type(fn) is functools.partial:
        return {"its arguments": signature((fn.args, fn.keywords))}
    if type(fn) is not FunctionType:
        return {}
    code, found = fn.__code__, {}
    for name in code.co_names:
        if is_a(fn.__globals__.get(name), torch.Tensor):
            found[name] = _described(fn.__globals__[name])
    for name, cell in zip(code.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell has no value yet.
            found[name] = signature(((cell.cell_contents,), {}))
    if code.co_name == "<lambda>":
        # The digest keeps two lambdas apart that differ in more than their numbers.
        numbers = [each for each in reachable(code.co_consts, objects=False) if type(each) is int]
        found[f"the lambda#{digest((code.co_code, code.co_names))}"] = ", ".join(map(str, numbers))
    return {name: shapes for name, shapes in found.items() if shapes}


def state(fn: Callable[..., Any], arguments: Arguments) -> tuple[list[str], list[int]]:
    """Return the shapes of the tensors that a call is given, and how often each was written to."""
    given = [*arguments[0], *arguments[1].values(), *bound_to(fn)]
    tensors = [value for value in reachable(given, objects=True) if is_a(value, torch.Tensor)]
    return list(map(_described, tensors)), list(map(writes, tensors))


def bound_to(fn: Any) -> list[Any]:
    """Return what a partial, a built-in method or a closure brings to each call."""
    if type(fn) is functools.partial:
        return [fn.args, fn.keywords]
    if type(fn) is BuiltinMethodType:
        return [fn.__self__]
    held = []
    for cell in (fn.__closure__ or ()) if type(fn) is FunctionType else ():
        with suppress(ValueError):  # The cell has no value yet.
            held.append(cell.cell_contents)
    return held


def reachable(root: object, *, objects: bool, most: int = _MAX_OBJECTS) -> Iterator[Any]:
    """Yield what containers hold, in order, and with `objects` the attributes of anything too."""
    stack = [(root, 0)]
    while stack:
        value, depth = stack.pop()
        yield value
        if depth < _MAX_DEPTH and most > 0 and not _is_plain(value):
            with suppress(Exception):  # Another thread may be changing it.
                children = _children(value, objects, most)
                stack += [(child, depth + 1) for child in reversed(children)]
                most -= len(children)


def _described(value: Any) -> str:
    """What has no shape to give is known by its type."""
    base: Any = torch.Tensor if is_a(value, torch.Tensor) else np.ndarray
    try:
        with subclasses_bypassed():
            nested = hasattr(base, "is_nested") and base.is_nested.__get__(value)
            shape = "nested" if nested else ",".join(map(str, base.shape.__get__(value)))
            return f"{str(base.dtype.__get__(value)).removeprefix('torch.')}[{shape}]"
    except Exception:
        return type(value).__name__


def _children(value: Any, objects: bool, most: int) -> list[Any]:
    for kind in (list, tuple):
        if is_a(value, kind):
            return list(itertools.islice(kind.__iter__(value), most))
    if is_a(value, dict):
        items = list(itertools.islice(dict.items(value), most))
        if all(_is_plain(key) or _is_plain_tuple(key) for key, _ in items):
            items.sort(key=lambda item: str(item[0]))
        return [inner for _, inner in items]
    if type(value) is MappingProxyType:
        return gc.get_referents(value)
    is_mapping = is_a(value, Mapping)
    if is_a(value, (ModuleType, torch.Tensor)) or (callable(value) and not is_mapping):
        return []
    classes = [vars(each) for each in type.mro(type(value))]
    if objects or is_mapping or any("__dataclass_fields__" in each for each in classes):
        for slot in (each.get("__dict__") for each in classes):
            if type(slot) is GetSetDescriptorType:
                return list(itertools.islice(dict.values(slot.__get__(value)), most))
    return []


def _is_plain(value: object) -> bool:
    return any(type(value) is kind for kind in _PLAIN)


def _is_plain_tuple(value: Any) -> bool:
    return type(value) is tuple and len(value) < 10 and all(map(_is_plain, value))
