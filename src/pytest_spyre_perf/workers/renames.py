"""This module follows tests that have moved or been renamed since a revision."""

import ast
import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..system import git
from .checkout import Checkout

_ALIKE = 0.6
"""A function with another name is the same test if this share of its text is the same."""


class Renames:
    """This matches up the test functions of the files that differ between the two revisions."""

    def __init__(self, checkout: Checkout, root: Path) -> None:
        changed = ("diff", "-z", "--name-only", "--no-renames", checkout.commit, "--", "*.py")
        untracked = ("ls-files", "-z", "--others", "--exclude-standard", "--", "*.py")
        self.gone: dict[str, str] = {}
        """`gone` holds the text of each test function that left its place, by its old id."""
        self._new: dict[str, str] = {}
        """This holds each new function, selected or not, so that a selection changes no match."""
        for name in (*git.listed(checkout.head, *changed), *git.listed(checkout.head, *untracked)):
            file = Path(os.path.relpath(checkout.head / name, root.resolve())).as_posix()
            now, old = _functions(root, file), _functions(checkout.twin(root), file)
            self.gone |= {test: text for test, text in old.items() if test not in now}
            self._new |= {test: text for test, text in now.items() if test not in old}

    def old_ids(self, tests: Sequence[str]) -> dict[str, str]:
        """Return the old id of each of these tests that had another one."""
        followed = self.followed
        return {
            test: followed[function] + test.removeprefix(function)
            for test in tests
            if (function := function_of(test)) in followed
        }

    @cached_property
    def followed(self) -> dict[str, str]:
        """Return the old id of each new test function that is an old one in another place."""
        scored = sorted(
            (
                (self._likeness(test, text, old), test, old)
                for test, text in self._new.items()
                for old in self.gone
            ),
            reverse=True,
        )
        followed: dict[str, str] = {}
        for likeness, test, old in scored:
            if likeness >= _ALIKE and test not in followed and old not in followed.values():
                followed[test] = old
        return followed

    def _likeness(self, test: str, text: str, old: str) -> float:
        """Score a match. The same name counts for more than any likeness of the text."""
        same_name = test.rpartition("::")[2] == old.rpartition("::")[2]
        matcher = difflib.SequenceMatcher(None, self.gone[old].split(), text.split(), False)
        return same_name + matcher.ratio()


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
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
