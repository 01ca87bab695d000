"""This module finds and names paths so that they mean the same on every machine."""

import os
import shutil
from pathlib import Path

_ENOUGH_BYTES = 16 << 20
"""A failed write may free what it had written, so a full disk seldom shows no space at all."""


def repository_root(start: Path) -> Path | None:
    """Return the nearest folder at or above `start` that has a `.git`."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def portable(file: str, root: Path) -> str:
    """Return a source file's path from its package or from `root`, or else its name alone."""
    if "site-packages" + os.sep in file:
        return file.rpartition("site-packages" + os.sep)[2]
    path = Path(file)
    if not path.is_absolute():
        return file
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


def shown(path: Path, start: Path) -> str:
    """Return `path` as a user in the folder `start` would type it."""
    return str(path.relative_to(start) if path.is_relative_to(start) else path)


def lack_of_space(folder: Path) -> str | None:
    """Return a message if the disk that holds `folder` is almost full."""
    there = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if shutil.disk_usage(there).free > _ENOUGH_BYTES:
        return None
    for each in (*reversed(folder.parents), folder):
        if each.name.startswith("spyre-perf-"):
            return f"the temporary folder {each.parent} has no space left; free some, or set TMPDIR"
    return f"the disk that holds {there} has no space left; free some"
