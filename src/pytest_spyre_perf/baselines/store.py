"""Reading and writing the baseline folder."""

import errno
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from ..model import Baseline, Environment
from ..rules.metrics import DEVICE, WALL
from ..system.files import NewerFormatError, decode_versioned, read_bytes, write_atomically
from ..text.errors import InputError
from ..text.quantities import format_value
from . import keys
from .figures import headline

FOLDER = "*-" + "[0-9a-f]" * 10
"""The pattern of the folder of a machine and configuration."""
_LIMIT_MB = 4
_REMEDY = "restore it from git, or record it again with --spyre-baseline-update"


def decode(data: bytes, path: object) -> Baseline:
    """Decode and check the content of a baseline's file, or raise InputError."""
    baseline = decode_versioned(data, Baseline, f"the baseline {path}", _REMEDY)
    needs_times = baseline.environment.timed or not baseline.work
    for process in baseline.processes if needs_times else ():
        names = process.metrics if baseline.environment.device == "imported" else (WALL, DEVICE)
        gated = [process.metrics[name] for name in names if name in process.metrics]
        if not gated or gated[0].value <= 0:
            raise InputError(f"the baseline {path} has a process with no time; {_REMEDY}")
    return baseline


class Store:
    """A folder of baselines. `shipped` holds its files for a worker that lacks that folder."""

    def __init__(self, root: Path, shipped: Mapping[str, bytes] | None = None) -> None:
        self.root, self._shipped = root, shipped

    def path(self, test: str, name: str | None, environment: Environment) -> Path:
        """Return where a measurement's baseline belongs."""
        return self.root / keys.folder(environment) / keys.file(test, name)

    def find(self, test: str, name: str | None, environment: Environment) -> Baseline | None:
        """Find this machine's baseline or, failing that, the one whose machine is most alike.

        It raises InputError where this machine's own file cannot be read.
        """
        own = self.path(test, name, environment)
        found = [self.read(own)] if self._exists(own) else []
        if found and not keys.differences(found[0].environment, environment):
            return found[0]
        for folder in self._folders():
            with suppress(InputError):
                if self._exists(path := folder / keys.file(test, name)):
                    found.append(self.read(path))

        def distance(other: Baseline) -> tuple[bool, int]:
            same_work = keys.differ_only_in_speed(other.environment, environment)
            return not same_work, len(keys.differences(other.environment, environment))

        return min(found, key=distance, default=None)

    def read(self, path: Path) -> Baseline:
        if self._shipped is None:
            data = read_bytes(path, _LIMIT_MB)
        else:
            data = self._shipped[path.relative_to(self.root).as_posix()]
        return decode(data, path)

    def save(self, baseline: Baseline) -> Path:
        """Write one baseline whole. A damaged file is replaced; a newer one is refused."""
        path = self.path(baseline.test, baseline.name, baseline.environment)
        try:
            self.read(path)
        except NewerFormatError:
            raise
        except InputError:
            pass
        with _writing(path):
            write_atomically(path, _laid_out(baseline).encode())
        return path

    def rehearse(self, baseline: Baseline) -> None:
        """Raise what `save` would, and leave nothing behind."""
        path = self.path(baseline.test, baseline.name, baseline.environment)
        with _writing(path):
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            nearest = next(folder for folder in path.parents if folder.exists())
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(msgspec.json.encode(baseline))

    def remove(self, path: Path) -> None:
        """Delete one file, and the folders that it leaves empty."""
        try:
            path.unlink()
        except OSError as error:
            raise InputError(
                f"{path} cannot be removed: {error.strerror}; check its rights"
            ) from None
        with suppress(OSError):
            for folder in path.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()

    def files(self) -> Iterator[Path]:
        """Yield every baseline file in order, and pass over other files that share the folder."""
        if self._shipped is not None:
            yield from (self.root / name for name in self._shipped)
            return
        for folder in self._folders():
            yield from sorted(folder.rglob("*.json"))

    def ship(self) -> dict[str, bytes]:
        """Read the whole folder, for a remote worker."""
        shipped = {}
        for path in self.files():
            try:
                data = read_bytes(path, _LIMIT_MB)
            except InputError:
                data = b"unreadable"
            shipped[path.relative_to(self.root).as_posix()] = data
        return shipped

    def _exists(self, path: Path) -> bool:
        if self._shipped is not None:
            return path.relative_to(self.root).as_posix() in self._shipped
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:  # Reading it will name the cause.
            pass
        return True

    def _folders(self) -> list[Path]:
        if self._shipped is not None:
            return sorted({self.root / name.partition("/")[0] for name in self._shipped})
        return sorted(self.root.glob(FOLDER))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"the baseline {path} could not be written: {error.strerror}; the old one is "
            "untouched, so make the folder writable or free some space, and record again"
        ) from None


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: inner if k == "counts" else _rounded(inner) for k, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(inner) for inner in value]
    exact = not isinstance(value, float) or value.is_integer()
    return value if exact else float(f"{value:.5g}")


def _laid_out(baseline: Baseline) -> str:
    """Write JSON for a reviewer: a line for each headline figure, then one for each field.

    Nothing reads `summary` back. The samples below it all change with every recording, so each
    table of them takes a single line of a diff.
    """
    fields = _rounded(msgspec.to_builtins(baseline))
    figures = {name: format_value(*figure) for name, figure in headline(baseline).items()}
    first = {key: json.dumps(fields.pop(key)) for key in ("format", "test", "name", "inputs")}
    first["summary"] = json.dumps(figures, indent=1).replace("\n", "\n ")
    order = sorted(fields, key=lambda key: key in ("processes", "profile", "work"))
    texts = first | {key: json.dumps(fields[key]) for key in order}
    return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in texts.items()) + "\n}\n"
