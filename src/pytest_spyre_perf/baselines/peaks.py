"""The cache in which `spyre-perf doctor` leaves a device's peak speeds for later runs."""

from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from ..model import Environment, Peaks
from ..system.files import write_atomically
from . import keys


def save(environment: Environment, peaks: Peaks) -> None:
    """Keep the peaks of a machine. It raises OSError where the cache cannot be written."""
    write_atomically(_path(environment), msgspec.json.encode(peaks))


def load(environment: Environment) -> Peaks | None:
    """Return the peaks of a machine, or None where they are missing or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path(environment).read_bytes(), type=Peaks)
    return None


def _path(environment: Environment) -> Path:
    return platformdirs.user_cache_path("pytest-spyre-perf") / f"{keys.folder(environment)}.json"
