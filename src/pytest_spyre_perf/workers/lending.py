"""This module gives a checkout the working tree's files that it needs to run today's tests."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from ..system import git
from .checkout import Checkout

_FOR_PYTEST = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_CODE_SUFFIXES = frozenset(
    {".py", ".pyc", ".pyi", ".pyx", ".so", ".pyd", ".dylib", ".o", ".a", ".pt2"}
    | {".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".ptx", ".cubin"}
)
_NO_INPUTS = ("build", "dist", "node_modules", "__pycache__", "spyre-artifacts")
_MOST_COPIED_BYTES, _MOST_COPIED_FILES = 1 << 30, 20_000


def lend_inputs(checkout: Checkout) -> Literal["copied", "linked"] | None:
    """Give the checkout the untracked files, such as weights, but no code and no build.

    The files are copied, so that its fixtures cannot touch the originals. Where that would take too
    much space, the rest are linked. The result is None if there was nothing to lend.
    """
    room = min(_MOST_COPIED_BYTES, shutil.disk_usage(checkout.folder).free // 2)
    lent: Literal["copied", "linked"] | None = None
    for number, path in enumerate(_inputs(checkout.head)):
        twin = checkout.folder / path.relative_to(checkout.head)
        if os.path.lexists(twin) or not path.exists():
            continue
        twin.parent.mkdir(parents=True, exist_ok=True)
        copyable = path.is_file() and number < _MOST_COPIED_FILES
        room = room - path.stat().st_size if copyable else -1
        if room >= 0:
            shutil.copy2(path, twin)
            lent = "copied"
        else:
            twin.symlink_to(path.resolve())
            lent = "linked"
    return lent


def lend_tests(checkout: Checkout, files: Collection[Path]) -> None:
    """Give the checkout these test files, their conftests, and any helpers that it lacks."""
    for path, replaces in files_of_tests(checkout.head, files):
        twin = checkout.twin(path)
        if replaces or not twin.exists():
            twin.parent.mkdir(parents=True, exist_ok=True)
            twin.unlink(missing_ok=True)  # The file may be a link, whose target must stay as it is.
            shutil.copyfile(path, twin)
            shutil.rmtree(twin.parent / "__pycache__", ignore_errors=True)


def files_of_tests(top: Path, files: Collection[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each file that these tests need, and whether it replaces a revision's own.

    A helper may be the code under test, so it is only lent to a revision that lacks it, and never
    from the project's top folder.
    """
    folders = {file.parent for file in files if not _is_project_root(file.parent, top)}
    above = {folder for file in files for folder in file.parents}
    listed = git.listed(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for path in sorted({*(top / name for name in listed), *files}):
        replaces = path in files or (path.name in _FOR_PYTEST and path.parent in above)
        beside = not folders.isdisjoint(path.parents)
        if (replaces or beside) and path.is_file() and path.resolve().is_relative_to(top):
            yield path, replaces


def _is_project_root(folder: Path, top: Path) -> bool:
    return folder == top or any((folder / name).exists() for name in ("pyproject.toml", "setup.py"))


def _inputs(top: Path) -> Iterator[Path]:
    stack = [top / name for name in git.listed(top, "ls-files", "-z", "--others", "--directory")]
    while stack:
        path = stack.pop()
        if not path.is_dir():
            if _CODE_SUFFIXES.isdisjoint(path.suffixes):
                yield path
        elif not _holds_tools(path):
            if path.is_symlink():
                yield path
            else:
                stack += sorted(path.iterdir())


def _holds_tools(folder: Path) -> bool:
    """Say whether a folder is a build, a cache, an environment or a package, and so no input."""
    marks = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "__init__.py")
    named = folder.name in _NO_INPUTS or folder.name.endswith((".egg-info", ".git"))
    return named or any((folder / mark).exists() for mark in marks)
