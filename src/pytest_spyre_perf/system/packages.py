"""This module finds the versions of the packages that were imported from outside the project."""

import functools
import platform
import sys
import zlib
from collections.abc import Collection
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from .git import may_be_published
from .paths import repository_root

_ALWAYS = ("torch", "numpy")


def imported(project: Path, apart_from: Collection[str]) -> dict[str, str]:
    """Return the versions by import name, leaving out the modules in `apart_from`."""
    found = {"python": platform.python_version()}
    if repository_root(project.resolve()) is None:
        return found
    for name in sorted(name for name in list(sys.modules) if name.isidentifier()):
        loaded_early = name in apart_from and name not in _ALWAYS
        if loaded_early or name in sys.stdlib_module_names or name == __name__.partition(".")[0]:
            continue
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if isinstance(file, str) and (version := _version(name, Path(file), project)):
            found[name] = version
    return found


@functools.cache
def _version(name: str, file: Path, project: Path) -> str | None:
    """Return a package's version, with a digest of its source if that can be edited in place."""
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    top = repository_root(project.resolve()) or project
    if may_be_published(file, project) or (not installed and file.resolve().is_relative_to(top)):
        return None
    version = vars(sys.modules[name]).get("__version__")
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version(name)
    if installed and isinstance(version, str):
        return str(version)  # JSON cannot hold a subclass of str, such as torch's.
    digest = 0
    for path in sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]:
        with suppress(OSError):
            digest = zlib.crc32(path.read_bytes(), digest)
    return f"{version if isinstance(version, str) else 'source'} {digest:08x}"
