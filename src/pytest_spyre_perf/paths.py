"""Paths that mean the same on every machine."""

import os
from pathlib import Path


def repository_root(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has a `.git`."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def portable(file: str, root: Path) -> str:
    """A source file's path from its package or from `root`; failing both, its name alone."""
    if "site-packages" + os.sep in file:
        return file.rpartition("site-packages" + os.sep)[2]
    path = Path(file)
    if not path.is_absolute():
        return file
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


def shown(path: Path, start: Path) -> str:
    """`path` as a user in `start` would type it."""
    return str(path.relative_to(start) if path.is_relative_to(start) else path)
