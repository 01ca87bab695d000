"""Picking tests by a pattern that a user typed."""

from collections.abc import Collection
from fnmatch import fnmatchcase


def selects(pattern: str, aliases: Collection[str]) -> bool:
    """Match a glob, or an exact name after `=`. Brackets at the end hold a test's parameters."""
    if pattern.startswith("="):
        return pattern[1:] in aliases
    names = {*aliases, *(name.partition("[")[0] for name in aliases)}
    literal_brackets = pattern.replace("[", "[[]")
    globs = [literal_brackets] if pattern.endswith("]") else [literal_brackets, pattern]
    return any(fnmatchcase(name, glob) for name in names for glob in globs)


def only(name: str) -> str:
    """Return a pattern that selects this test alone."""
    return f"={name}" if {"*", "?"} & set(name) else name
