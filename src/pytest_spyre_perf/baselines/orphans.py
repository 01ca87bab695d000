"""Baselines that no test uses any more."""

from collections.abc import Collection, Mapping
from pathlib import Path

Collected = Mapping[str, Collection[str]]
"""For each module and class that pytest collected, the names directly inside it."""


def is_orphan(test: str, root: Path, collected: Collected) -> bool:
    """True only on evidence: the file is gone, or it was collected and has no such test."""
    address, bracket, parameters = test.partition("::")[2].partition("[")
    parent = test.partition("::")[0]
    try:
        if not (root / parent).exists():
            return True
    except (OSError, ValueError):
        return False
    *classes, function = address.split("::")
    for name in (*classes, function + bracket + parameters):
        if parent not in collected:
            return False
        if name not in collected[parent]:
            return True
        parent += f"::{name}"
    return False


def lost_only_its_parameters(test: str, collected: Collected) -> bool:
    """Whether the function is still there. Other hardware may give it other parameters."""
    path, _, address = test.partition("::")
    parent, _, function = f"{path}::{address.partition('[')[0]}".rpartition("::")
    return any(name.partition("[")[0] == function for name in collected.get(parent, ()))
