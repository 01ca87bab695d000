"""This module makes valid JSON from the invalid JSON that Kineto is known to write."""

import codecs
import re

import msgspec

from ...text.errors import InputError

_ESCAPE = (
    rb'\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    rb"|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
)
_VALID_TEXT = rb'(?:[^"\\\x00-\x1f]++|' + _ESCAPE + rb")*+"
# A name may hold anything, even `", "x": `. Only the key that Kineto writes next marks its end.
_NAME_END = rb'"\s*,\s*"pid"\s*:'
_BAD_NAME = re.compile(
    rb'"cat": ?"\w*",\s*"name": ?"(?!' + _VALID_TEXT + _NAME_END + rb")"
    rb'((?:(?!"ph": ?").){0,100000}?)(?=' + _NAME_END + rb")",
    re.DOTALL,
)
_VALUE_END = rb"(?=\s*[,:\]}])"
_NEXT_FAULT = re.compile(
    rb'(?:[^"iInN+\-,]++|"' + _VALID_TEXT + rb'"' + _VALUE_END + rb"|,(?!\s*[\]}])|null|[+-]\d)*+"
    rb'(?:"((?:\\"|.){0,100000}?)"' + _VALUE_END + rb"|((?i:[+-]?(?:infinity|inf|nan|n/a)))|(,))",
    re.DOTALL,
)
_BLOCK_BYTES = 1 << 20


def repaired(data: bytes) -> bytes:
    """Return a trace as valid JSON, or raise InputError if it cannot be mended."""
    content = bytearray(data)
    mend(content, "the trace")
    return data if content == data else bytes(content)


def mend(content: bytearray, source: str) -> None:
    """Repair in place, cheapest step first, so that no more than two copies ever exist."""
    if not content.isascii():
        content[:] = _with_valid_utf8(content)
    for step in (_with_escaped_names, _with_valid_values, None):
        try:
            msgspec.json.decode(content, type=msgspec.Raw)
            return
        except RecursionError:
            raise too_deep(source) from None
        except msgspec.DecodeError as error:
            cause = str(error)
        if "truncated" in cause or not content[-4096:].rstrip().endswith((b"}", b"]")):
            raise InputError(
                f"{source} is cut off before its JSON ends; the process may have been killed "
                "while writing it, so record it again"
            )
        if step is not None:
            content[:] = step(content)
    raise InputError(f"{source} is not valid JSON ({cause}); if it was edited, record it again")


def too_deep(source: str) -> InputError:
    """Make the error for JSON that exhausts the decoder's stack."""
    return InputError(
        f"{source} nests deeper than Python's recursion limit, where a trace nests under "
        "10 deep; is it the right file?"
    )


def _with_valid_utf8(content: bytearray) -> bytearray:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    result = bytearray()
    for start in range(0, len(content), _BLOCK_BYTES):
        end = start + _BLOCK_BYTES
        result += decoder.decode(content[start:end], end >= len(content)).encode()
    return result


def _with_escaped_names(content: bytearray) -> bytearray:
    result, position = bytearray(), 0
    with memoryview(content) as view:
        for match in _BAD_NAME.finditer(content):
            result += view[position : match.start(1)]
            result += _escaped(match[1])
            position = match.end(1)
        result += view[position:]
    return result


def _with_valid_values(content: bytearray) -> bytearray:
    result, position = bytearray(), 0
    with memoryview(content) as view:
        while match := _NEXT_FAULT.match(content, position):
            fault = match.lastindex or 0
            result += view[position : match.start(fault)]
            if fault == 1:
                result += _escaped(match[1].replace(b'\\"', b'"')) + b'"'
            elif fault == 2:
                result += b"null"
            position = match.end()
        result += view[position:]
    return result


def _escaped(text: bytes) -> bytes:
    return msgspec.json.encode(text.decode("utf-8", "replace"))[1:-1]
