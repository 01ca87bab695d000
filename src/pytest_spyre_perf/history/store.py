"""Adding records to a store, which is a folder or a git branch, and reading them back."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ..system.files import decode_versioned, read_bytes, write_atomically
from ..text.errors import InputError
from . import ancestry
from .branch import Branch
from .records import ACCEPTED, FORMAT, RUNS, Acceptance, StoredRun, file_name

T = TypeVar("T")

_LIMIT_MB = 64
"""One record of this size holds about 200,000 measurements."""


class HistoryStore:
    """The store at `place`, which is `git:BRANCH` or a folder.

    `start` is a folder in the repository that orders the commits. After a read, `damaged` says why
    each record that was left out could not be read.
    """

    def __init__(self, place: str, start: Path) -> None:
        on_branch = place.lower().startswith("git:")
        self._files = Branch(start, place[4:]) if on_branch else _Folder(start / place)
        self.start, self.label = start, place
        self.damaged: list[str] = []

    def add(self, runs: Iterable[StoredRun]) -> int:
        """Add runs, and return how many were new. A run with no date takes its commit's."""
        files = {}
        for run in runs:
            dated = replace(run, date=run.date or ancestry.date_of(self.start, run.commit))
            data = files[file_name(RUNS, run)] = msgspec.json.encode(dated) + b"\n"
            if len(data) > _LIMIT_MB << 20:
                raise InputError(f"a run is over the limit of {_LIMIT_MB} MiB; add it in shards")
        return self._files.add(files)

    def accept(self, acceptance: Acceptance) -> None:
        self._files.add({file_name(ACCEPTED, acceptance): msgspec.json.encode(acceptance) + b"\n"})

    def runs(self) -> Iterator[StoredRun]:
        return self._read(RUNS, StoredRun)

    def acceptances(self) -> Iterator[Acceptance]:
        return self._read(ACCEPTED, Acceptance)

    def _read(self, folder: str, kind: type[T]) -> Iterator[T]:
        remedy = "restore it from git, or delete it"
        for name, data in self._files.read(folder):
            try:
                if isinstance(data, InputError):
                    raise data
                yield decode_versioned(data, kind, f"the record {name}", remedy, FORMAT)
            except InputError as error:
                self.damaged.append(str(error))


class _Folder:
    """A store in a folder, where each file appears whole or not at all."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, folder: str) -> Iterator[tuple[str, bytes | InputError]]:
        """Yield each file's name, with its content or the reason why it cannot be read."""
        errors: list[OSError] = []
        walk = os.walk(self._root / folder, onerror=errors.append)
        for path in sorted(Path(top, n) for top, _, names in walk for n in names):
            try:
                if path.suffix == ".json":
                    yield str(path), read_bytes(path, _LIMIT_MB)
            except InputError as error:
                yield str(path), error
        for each in errors:
            if not isinstance(each, FileNotFoundError):
                why = (
                    f"{each.filename} cannot be listed: {each.strerror}; make it a readable folder"
                )
                yield each.filename, InputError(why)

    def add(self, files: Mapping[str, bytes]) -> int:
        """Write the files that are missing or damaged, and return how many there were."""
        added = 0
        try:
            for name, data in files.items():
                path = self._root / name
                # Only an inferred date can differ under one name, and all dates are equally long.
                if not (path.is_file() and path.stat().st_size == len(data)):
                    write_atomically(path, data)
                    added += 1
        except OSError as error:
            raise InputError(
                f"the history {self._root} could not be written: {error.strerror}; what it held is "
                "untouched, so make it a writable folder with free space, and add again"
            ) from None
        return added
