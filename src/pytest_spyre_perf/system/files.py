"""This module reads files as people save them, and writes them whole or not at all."""

import json
import os
import re
import stat
from pathlib import Path
from typing import TypeVar

import msgspec

from ..text.errors import InputError

T = TypeVar("T")

FORMAT = 1
"""This release writes baselines and results in this version of the format."""

MAX_DEPTH = 64
"""JSON that nests deeper than this is refused. The plugin's own files nest 8 deep."""

_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', re.DOTALL)
_CONFLICT = re.compile(rb"^(?:<{7}|={7}|>{7})(?: |\r?$)", re.MULTILINE)


class NewerFormatError(InputError):
    """The file comes from a later release, so this one must neither read nor replace it."""


class _Versioned(msgspec.Struct):
    format: int


def to_utf8(data: bytes | bytearray) -> bytes | bytearray:
    """Drop a byte-order mark, and convert the UTF-16 that PowerShell and spreadsheets save."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def checked_size(path: Path, limit_mb: int, remedy: str = "is it the right file?") -> int:
    """Return the size of a regular file within the limit, or raise InputError or OSError."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a regular file; name a file")
    if status.st_size > limit_mb << 20:
        raise InputError(f"{path} is over the limit of {limit_mb} MiB; {remedy}")
    return status.st_size


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """Read a regular file of at most `limit_mb` MiB, or raise InputError."""
    try:
        checked_size(path, limit_mb)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}; check the path") from None


def decode_versioned(
    data: bytes | bytearray, kind: type[T], source: object, remedy: str, newest: int = FORMAT
) -> T:
    """Decode a baseline, results or a record of history. `source` names it in errors."""
    data = to_utf8(data)
    try:
        _check_text(data)
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > newest:
            raise NewerFormatError(
                f"{source} has format {version}, newer than the {newest} this release reads; "
                "upgrade pytest-spyre-perf"
            )
        if version < 1:
            raise InputError(f"has format {version}, which no release wrote")
        return msgspec.json.decode(data, type=kind)
    except NewerFormatError:
        raise
    except InputError as error:
        cause = str(error)
    except msgspec.ValidationError as error:
        cause = f"does not have the expected fields ({error})"
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = "is cut short" if "truncated" in str(error) else f"is not valid JSON ({error})"
    raise InputError(f"{source} {' '.join(cause.split())}; {remedy}")


def _check_text(data: bytes | bytearray) -> None:
    if not data.strip():
        raise InputError("is empty")
    if _CONFLICT.search(data):
        raise InputError("has merge conflict markers")
    if data.startswith(b"version https://git-lfs"):
        raise InputError("is a Git LFS pointer that was not fetched")
    depth = 0
    for bracket in _NOT_BRACKETS.sub(b"", data):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_DEPTH:
            raise InputError(f"nests deeper than the limit of {MAX_DEPTH}")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` so that a crash leaves either the old content or `data`, or raise OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
