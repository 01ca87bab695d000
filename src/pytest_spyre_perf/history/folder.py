"""A store in a folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..system.files import read_bytes, write_atomically
from ..text.errors import InputError

LIMIT_MB = 64
"""Of one record: about 200,000 measurements."""


class Folder:
    """Each file appears whole or not at all."""

    def __init__(self, root: Path) -> None:
        self.root, self.label = root, str(root)

    def read(self, folder: str) -> Iterator[tuple[str, bytes | InputError]]:
        """Each file's name, with its content or why it cannot be read."""
        for path in sorted((self.root / folder).rglob("*.json")):
            try:
                yield str(path), read_bytes(path, LIMIT_MB)
            except InputError as error:
                yield str(path), error

    def add(self, files: Mapping[str, bytes]) -> int:
        """Return how many were new. One that was damaged is written again."""
        added = 0
        try:
            for name, data in files.items():
                path = self.root / name
                # Only an inferred date can differ under one name, and dates are of one length.
                if not (path.is_file() and path.stat().st_size == len(data)):
                    write_atomically(path, data)
                    added += 1
        except OSError as error:
            raise InputError(
                f"the history {self.root} could not be written: {error.strerror}; what it held is "
                "untouched, so make it a writable folder with free space, and add again"
            ) from None
        return added
