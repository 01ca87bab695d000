"""A test's parameters, as far as its id shows them."""

import hashlib
import os
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType
from typing import Any

import pytest

from ..text.quantities import printable

_SALT = os.environ.get("PYTEST_XDIST_TESTRUNUID") or os.urandom(16).hex()
"""With this, a value's stand-in is the same throughout a run and says nothing outside it."""
_MOST_LOOKED_AT = 20


def parameters(item: pytest.Item) -> dict[str, float | str]:
    """Each number, which a sweep needs, and for anything else a word that tells values apart."""
    callspec: Any = getattr(item, "callspec", None)
    found: dict[str, float | str] = {}
    for name, value in callspec.params.items() if callspec else ():
        said = _plain(value)
        if type(value) in (int, float) and abs(value) < 1e15:
            found[name] = float(value)
        elif said is not None and len(said) < 60 and not any(_hidden(value, callspec.id)):
            found[name] = printable(said)
        else:
            secret = f"{_SALT} {id(value) if said is None else said}".encode(errors="replace")
            found[name] = f"{type(value).__name__} {hashlib.sha256(secret).hexdigest()[:8]}"
    return found


def hidden_values(item: pytest.Item | None) -> list[str]:
    """The texts among its parameters that its id does not show, and which may be secrets."""
    callspec: Any = getattr(item, "callspec", None)
    return list(_hidden(list(callspec.params.values()), callspec.id)) if callspec else []


def _hidden(value: Any, shown: str, depth: int = 3) -> Iterator[str]:
    if type(value) is bytes:
        value = value.decode(errors="replace")
    if type(value) is str and value not in shown:
        yield value
    elif type(value) in (tuple, list, dict) and depth:
        inner = list(value.values() if type(value) is dict else value)
        for each in inner[:_MOST_LOOKED_AT]:
            yield from _hidden(each, shown, depth - 1)


def _plain(value: Any) -> str | None:
    """Only well-known kinds are turned into text, since another's `repr` may do anything."""
    kind = type(value)
    if kind is tuple and len(value) <= _MOST_LOOKED_AT:
        parts = [_plain(each) for each in value]
        return None if None in parts else f"({', '.join(map(str, parts))})"
    if kind in (FunctionType, BuiltinFunctionType, type):
        return None if "<" in value.__name__ else str(value.__name__)
    of_torch = kind.__module__ == "torch" and kind.__name__ in ("dtype", "device")
    return str(value) if of_torch or kind in (str, bool, int, float, type(None)) else None
