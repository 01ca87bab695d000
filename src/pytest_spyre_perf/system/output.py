"""This module writes every file whose path a user gives."""

import re
from pathlib import Path

from ..text.errors import InputError
from .files import write_atomically

_START_OF_RESULTS = re.compile(rb'\s*\{\s*"format"\s*:\s*\d+\s*,\s*"results"')


def write_output(path: Path, data: bytes) -> None:
    """Write through a link or to a device, and otherwise whole or not at all.

    An option that lacks its value takes the next word, which is often one of the user's inputs. So
    source code is never replaced, and saved results only by other results. Raises InputError.
    """
    try:
        if path.exists() and not path.is_file():  # Replacing /dev/stdout would break it.
            path.write_bytes(data)
            return
        if path.exists() and path.suffix == ".py":
            raise slip(path, "Python code")
        if holds_results(path) and not _START_OF_RESULTS.match(data):
            raise slip(path, "saved results")
        write_atomically(path.resolve(), data)
    except OSError as error:
        raise InputError(
            f"{path} could not be written: {error.strerror}; choose a writable path with free space"
        ) from None


def holds_results(path: Path) -> bool:
    """Say whether --spyre-json wrote this file. It may raise OSError."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_START_OF_RESULTS.match(file.read(200)))


def slip(path: Path, content: str) -> InputError:
    """Make the error that refuses to replace a file which was probably meant as an input."""
    return InputError(
        f"{path} holds {content} and was not overwritten; the option before it may lack its own "
        "path, so name a new file for the output, or delete this one first"
    )
