"""Reading a recorded file's bytes within limits, whatever its name and compression."""

import gzip
import zlib
from pathlib import Path

from ..system.files import checked_size, to_utf8
from ..text.errors import InputError

MAX_MB = 2048
"""No larger file is read, once gzip is expanded. It holds about five million trace events."""

_UNMEASURED_MB = 128
_BLOCK_BYTES = 1 << 20
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save the sheet as CSV",
    b"version https://git-lfs": "a Git LFS pointer that was not fetched; run git lfs pull",
    b"tlZ": "a raw Tracy capture; use the ops report that `python -m tracy -r` writes",
    b"tr\xfdP": "a raw Tracy capture; use the ops report that `python -m tracy -r` writes",
}


def read_content(path: Path, limit_mb: int | None = None) -> bytearray:
    """Read a file as UTF-8. The buffer is mutable so that a reader can free it when done."""
    try:
        content = _read(path, limit_mb or MAX_MB)
    except EOFError:
        raise InputError(
            f"{path} is a gzip file that is cut off; copy or record it again"
        ) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}); copy it again") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}; check the path") from None
    if (converted := to_utf8(content)) is not content:
        content = bytearray(converted)
    if not content or content.isspace():
        raise InputError(
            f"{path} is empty; its tool may have been stopped early, so record it again"
        )
    for magic, description in _OTHER_FORMATS.items():
        if content.startswith(magic):
            raise InputError(f"{path} is {description}")
    return content


def _read(path: Path, limit_mb: int) -> bytearray:
    size = checked_size(path, limit_mb, "record less, or split it")
    with path.open("rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            content = bytearray(size)
            del content[file.readinto(content) :]
            return content
        with gzip.open(file) as expanded:
            content = bytearray()
            while len(content) <= min(_UNMEASURED_MB, limit_mb) << 20:
                if not (block := expanded.read(_BLOCK_BYTES)):
                    return content
                content += block
            # The rest is measured before it is kept, so that a refusal takes little memory.
            while expanded.tell() <= limit_mb << 20 and expanded.read(_BLOCK_BYTES):
                pass
            if expanded.tell() > limit_mb << 20:
                raise InputError(
                    f"{path} expands to over the limit of {limit_mb} MiB; record less, or split it"
                )
            expanded.seek(len(content))
            while block := expanded.read(_BLOCK_BYTES):
                content += block
            return content
