"""Picking tests by a pattern that a user typed."""

from collections.abc import Collection
from fnmatch import fnmatchcase


def selects(pattern: str, aliases: Collection[str]) -> bool:
    """A glob, or after `=` a name as it is. Brackets that end it hold a test's parameters."""
    if pattern.startswith("="):
        return pattern[1:] in aliases
    names = {*aliases, *(name.partition("[")[0] for name in aliases)}
    globs = [pattern.replace("[", "[[]"), *[pattern] * (not pattern.endswith("]"))]
    return any(fnmatchcase(name, glob) for name in names for glob in globs)


def only(name: str) -> str:
    """A pattern that selects this test alone."""
    return f"={name}" if {"*", "?"} & set(name) else name
