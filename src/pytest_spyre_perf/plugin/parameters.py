"""A test's parameters, as its result holds them."""

import zlib
from types import BuiltinFunctionType, FunctionType
from typing import Any

import pytest

from ..text.quantities import printable


def parameters(item: pytest.Item) -> dict[str, float | str]:
    """Each number, and for anything else a word that tells its values apart."""
    callspec: Any = getattr(item, "callspec", None)
    found: dict[str, float | str] = {}
    for name, value in callspec.params.items() if callspec else ():
        if type(value) in (int, float) and abs(value) < 1e15:
            found[name] = float(value)
        elif type(value) in (str, bool, type(None), tuple) and len(said := _plain(value)) < 60:
            found[name] = printable(said)
        else:
            found[name] = _identity(value)
    return found


def _identity(value: Any) -> str:
    """It need only hold within a run, but under xdist a name holds across its workers too."""
    if type(value) in (FunctionType, BuiltinFunctionType, type) and "<" not in value.__name__:
        return str(value.__name__)
    if type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "device"):
        return str(value)
    return f"{type(value).__name__} {zlib.crc32(str(id(value)).encode()):x}"


def _plain(value: object) -> str:
    """Only built-in values are turned into text, since another's `repr` may do anything."""
    if type(value) is tuple:
        return f"({', '.join(map(_plain, value[:20]))})"
    return str(value) if type(value) in (str, bool, int, float, type(None)) else "?" * 60
