"""This module describes a test's parameters, without revealing any that its id does not show."""

import hashlib
import os
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType
from typing import Any

import pytest

from ..text.quantities import printable

_SALT = os.environ.get("PYTEST_XDIST_TESTRUNUID") or os.urandom(16).hex()
"""The salt keeps a hidden value's digest the same within a run, and meaningless outside it."""
_MOST_LOOKED_AT = 20


def parameters(item: pytest.Item) -> dict[str, float | str]:
    """Return each number as it is, for sweeps, and any other value as a word that stands for it."""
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
    """Return the texts among a test's parameters that its id does not show, as secrets may be."""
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
    """Turn a value into text only if its type is well known, since a `repr` may do anything."""
    kind = type(value)
    if kind is tuple and len(value) <= _MOST_LOOKED_AT:
        parts = [_plain(each) for each in value]
        return None if None in parts else f"({', '.join(map(str, parts))})"
    if kind in (FunctionType, BuiltinFunctionType, type):
        return None if "<" in value.__name__ else str(value.__name__)
    of_torch = kind.__module__ == "torch" and kind.__name__ in ("dtype", "device")
    return str(value) if of_torch or kind in (str, bool, int, float, type(None)) else None
