"""Adding records to a store, and reading them back."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ..system.files import decode_versioned
from ..text.errors import InputError
from . import ancestry
from .branch import Branch
from .folder import LIMIT_MB, Folder
from .records import ACCEPTED, FORMAT, RUNS, Acceptance, StoredRun, file_name

T = TypeVar("T")


class HistoryStore:
    """`place` is `git:BRANCH` or a folder. `start` is in the repository that orders its commits."""

    def __init__(self, place: str, start: Path) -> None:
        on_branch = place.lower().startswith("git:")
        self._files = Branch(start, place[4:]) if on_branch else Folder(start / place)
        self.start, self.label = start, place
        self.damaged: list[str] = []
        """Why each record that was passed over could not be read."""

    def add(self, runs: Iterable[StoredRun]) -> int:
        """Return how many were new. A run with no date takes its commit's, or the present."""
        files = {}
        for run in runs:
            dated = replace(run, date=run.date or ancestry.date_of(self.start, run.commit))
            data = files[file_name(RUNS, run)] = msgspec.json.encode(dated) + b"\n"
            if len(data) > LIMIT_MB << 20:
                raise InputError(f"a run is over the limit of {LIMIT_MB} MiB; add it in shards")
        return self._files.add(files)

    def accept(self, acceptance: Acceptance) -> None:
        """Keep it beside the runs."""
        self._files.add({file_name(ACCEPTED, acceptance): msgspec.json.encode(acceptance) + b"\n"})

    def runs(self) -> Iterator[StoredRun]:
        """In no order."""
        return self._read(RUNS, StoredRun)

    def acceptances(self) -> Iterator[Acceptance]:
        """In no order."""
        return self._read(ACCEPTED, Acceptance)

    def _read(self, folder: str, kind: type[T]) -> Iterator[T]:
        remedy = "it is left out, so restore it from git or delete it"
        for name, data in self._files.read(folder):
            try:
                if isinstance(data, InputError):
                    raise data
                yield decode_versioned(data, kind, f"the record {name}", remedy, FORMAT)
            except InputError as error:
                self.damaged.append(str(error))
