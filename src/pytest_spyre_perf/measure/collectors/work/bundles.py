"""This module reads a bundle, which is the list of ops that a Spyre card gets as one kernel.

It is read from the text of the generated wrapper, so that the same reader serves every build.
"""

import ast
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....rules.spyre import BITS, STICK_BYTES
from ....stats.work import digest
from .lines import NOWHERE, Line

RESTICKIFY = "restickify"
_PLACES = {"lx": "LX", "hbm": "HBM", "hbm_pool": "HBM", "pool": "HBM"}
_ADDRESSES_AND_NAMES = ("allocation", "arg_index", "name", "debug_handle")
_SYMBOL = re.compile(r"\b[a-z]\w*\b(?!\()")
_PRODUCTS = re.compile(r"matmul|conv")
_MOVES = (RESTICKIFY, "identity")

Spec = dict[str, Any]
"""A spec holds a constructor's keywords, with the name of its class under `type`."""


@dataclass(frozen=True)
class BundledOp:
    """This is one op of a bundle."""

    spec: Spec
    loops: tuple[str, ...]
    """`loops` says how often each loop around the op runs, outermost first."""
    line: Line

    @property
    def name(self) -> str:
        """Return the compiler's name for the op."""
        name: str = self.spec["op"]
        return RESTICKIFY if name.lower().startswith(RESTICKIFY) else name

    @property
    def traits(self) -> tuple[tuple[str, str], ...]:
        """Return the compiler's decisions about the op, in the words of Spyre's engineers."""
        splits = ",".join(str(split) for _, split in self.spec["iteration_space"].values())
        found = [("split", f"({splits})")]
        for word, is_input in (("input", True), ("output", False)):
            places = [_place(arg) for arg in self.spec["args"] if arg["is_input"] is is_input]
            found += [(word, ",".join(places))] if places else []
        return (*found, ("loop", " x ".join(self.loops) or "none"))

    @property
    def cost_digest(self) -> str:
        """Return a digest of the op's sizes, its layouts and the compiler's decisions."""
        fields = ("device_dtype", "device_size", "device_coordinates")
        layouts = [[arg[field] for field in fields] for arg in self.spec["args"]]
        return digest(_renumbered([self.spec["iteration_space"], layouts, self.traits]))

    @property
    def exact_digest(self) -> str:
        """Return a digest of all the op's fields, also of those that a newer compiler adds."""
        return digest(_renumbered(_without_addresses(self.spec)))

    @property
    def data_format(self) -> str:
        """Return the format of the op's result, such as `fp16`."""
        return str(self.spec["args"][-1]["device_dtype"]).rpartition("_")[2].lower()

    def extents(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """Return the length of each dimension that the op runs over, given the dynamic sizes."""
        space = self.spec["iteration_space"]
        return {symbol: _value(length, sizes) for symbol, (length, _) in space.items()}

    def cost(self, sizes: Mapping[str, int]) -> tuple[int, int]:
        """Return the op's FLOPs, and the bytes that it moves to and from HBM."""
        extents = self.extents(sizes)
        trips = math.prod(_value(count, sizes) for count in self.loops)
        each = 0 if self.name in _MOVES else 2 if _PRODUCTS.search(self.name) else 1
        # An op that takes one tensor twice loads it once.
        in_hbm = {repr(arg): arg for arg in self.spec["args"] if _place(arg) == "HBM"}
        sticks = sum(_sticks(arg, extents) for arg in in_hbm.values())
        return trips * each * math.prod(extents.values()), trips * sticks * STICK_BYTES


def read_bundle(specs: ast.expr) -> tuple[BundledOp, ...]:
    """Read a bundle's ops. Text of an unknown form raises LookupError, TypeError or ValueError."""
    found = list(_flattened(_literal(specs), ()))
    lines = [_line_of(spec.get("debug_handle")) for spec, _ in found]
    # An op that a pass added has no line. It takes that of the op that reads its result.
    for index in reversed(range(len(found))):
        result = found[index][0]["args"][-1]["allocation"]
        later = range(index + 1, len(found))
        readers = (i for i in later if any(a["allocation"] == result for a in found[i][0]["args"]))
        lines[index] = lines[index] or lines[next(readers, index)]
    for index in range(1, len(found)):
        lines[index] = lines[index] or lines[index - 1]
    ops = tuple(BundledOp(*each, line or NOWHERE) for each, line in zip(found, lines, strict=True))
    for op in ops:  # A field that is missing must show now, and not in the middle of a call.
        _ = op.cost({}), op.cost_digest
    return ops


def back_end_input(folder: Path) -> str:
    """Return a digest of the files that the compiler wrote for IBM's tools, without their source
    lines."""

    def without_handle(node: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in node.items() if not key.startswith("debug_handle")}

    programs = [path.read_text() for path in sorted(folder.glob("*.mlir"))]
    ops = sorted(folder.glob("sdsc_*.json"))
    return digest([programs, [json.loads(p.read_bytes(), object_hook=without_handle) for p in ops]])


def _literal(node: ast.expr | None) -> Any:
    """Nothing is executed. An expression stays text, and a constructor becomes a dictionary."""
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("sympify"), [ast.Constant(text), *_]):
            return str(text)
        case ast.Call(ast.Name(kind), [], keywords):
            return {"type": kind} | {str(each.arg): _literal(each.value) for each in keywords}
    return node and ast.unparse(node)


def _flattened(specs: Sequence[Spec], loops: tuple[str, ...]) -> Iterator[tuple[Spec, Any]]:
    for spec in specs:
        if spec["type"] == "LoopSpec":
            yield from _flattened(spec["body"], (*loops, str(spec["count"])))
        elif spec["type"] == "OpSpec":
            yield spec, loops
        else:
            raise ValueError(f"it holds {spec['type']}({spec.get('op', '')})")


def _line_of(handle: Spec | None) -> Line | None:
    if handle and (source := handle.get("source")):
        return source["file"], source["start_line"]
    parts = handle.get("fused_from", ()) if handle else ()
    return next(filter(None, map(_line_of, reversed(parts))), None)


def _place(arg: Spec) -> str:
    (kind,) = arg["allocation"]
    return _PLACES[kind]


def _sticks(arg: Spec, extents: Mapping[str, int]) -> int:
    """A slice touches fewer sticks than its tensor has, and a gather only the rows it picks."""
    symbols = [set(_SYMBOL.findall(str(each))) for each in arg["device_coordinates"]]
    lengths = zip(arg["device_size"][:-1], symbols, strict=False)
    in_tensor = math.prod(int(length) for length, used in lengths if used)
    used = set().union(*symbols)
    per_stick = 8 * STICK_BYTES // BITS[str(arg["device_dtype"]).rpartition(".")[2]]
    reached = math.prod(
        math.ceil(length / per_stick) if symbol in symbols[-1] else length
        for symbol, length in extents.items()
        if symbol in used or not used <= extents.keys()
    )
    return min(in_tensor, reached)


def _value(expression: str | int, sizes: Mapping[str, int]) -> int:
    if str(expression).isdigit():
        return int(expression)
    import sympy

    parsed = sympy.sympify(expression)
    return int(parsed.subs({each: sizes.get(each.name, 1) for each in parsed.free_symbols}))


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_addresses(v) for k, v in value.items() if k not in _ADDRESSES_AND_NAMES}
    return [_without_addresses(each) for each in value] if isinstance(value, list) else value


def _renumbered(content: object) -> str:
    """The compiler's names for dimensions and buffers depend on what else is in the graph."""
    numbers: dict[str, int] = {}
    return re.sub(
        r"\b(?:[cdzsu]|buf|op|arg)\d+(?:_\d+)?\b",
        lambda name: f"v{numbers.setdefault(name[0], len(numbers))}",
        repr(content),
    )
