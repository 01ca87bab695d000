"""Following tests that have moved or been renamed since a revision."""

import ast
import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..system import git
from .checkout import Checkout

_ALIKE = 0.6
"""A function with another name is the same test if this much of its text is."""


class Renames:
    """It compares the test functions of the files that differ between the two revisions."""

    def __init__(self, checkout: Checkout, root: Path) -> None:
        changed = ("diff", "-z", "--name-only", "--no-renames", checkout.commit, "--", "*.py")
        self._root, self._old_root = root, checkout.twin(root)
        self.gone: dict[str, str] = {}
        """The text of each test function that is no longer where it was, by its old id."""
        for name in git.listed(checkout.head, *changed):
            file = Path(os.path.relpath(checkout.head / name, root.resolve())).as_posix()
            now = _functions(root, file)
            old = _functions(self._old_root, file)
            self.gone |= {test: text for test, text in old.items() if test not in now}

    def old_ids(self, tests: Sequence[str]) -> dict[str, str]:
        """The id that each test had, where that was another one."""
        files = {test.partition("::")[0] for test in tests} if self.gone else set()
        new = {
            test: text
            for file in sorted(files)
            for old in [_functions(self._old_root, file)]
            for test, text in _functions(self._root, file).items()
            if test not in old
        }
        scored = sorted(
            (
                (self._likeness(test, text, old), test, old)
                for test, text in new.items()
                for old in self.gone
            ),
            reverse=True,
        )
        followed: dict[str, str] = {}
        for likeness, test, old in scored:
            if likeness >= _ALIKE and test not in followed and old not in followed.values():
                followed[test] = old
        return {
            test: followed[function] + test.removeprefix(function)
            for test in tests
            if (function := function_of(test)) in followed
        }

    def _likeness(self, test: str, text: str, old: str) -> float:
        """The same name in another place counts for more than any likeness of the text."""
        same_name = test.rpartition("::")[2] == old.rpartition("::")[2]
        matcher = difflib.SequenceMatcher(None, self.gone[old].split(), text.split(), False)
        return same_name + matcher.ratio()


def function_of(test: str) -> str:
    """A test's id without its parameters."""
    file, _, address = test.partition("::")
    return f"{file}::{address.partition('[')[0]}"


def _functions(root: Path, file: str) -> dict[str, str]:
    with suppress(OSError, SyntaxError, ValueError):
        return dict(_inside(ast.parse((root / file).read_bytes()).body, file))
    return {}


def _inside(body: Sequence[ast.stmt], parent: str) -> Iterator[tuple[str, str]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _inside(node.body, f"{parent}::{node.name}")
        elif isinstance(node, ast.FunctionDef) and node.name.startswith(("test", "bench")):
            parts = (*node.decorator_list, node.args, *node.body)
            yield f"{parent}::{node.name}", " ".join(map(ast.unparse, parts)).replace("(", " ( ")
