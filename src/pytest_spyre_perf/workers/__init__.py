"""Extra pytest processes, and git revisions to run them in."""

import os
from pathlib import Path

CHANNEL_VARIABLE = "SPYRE_PERF_CHANNEL"
"""In an extra process, the file descriptor that leads to its parent."""

TWINS_VARIABLE = "SPYRE_PERF_TWINS"
"""In a revision's process, the working tree and the checkout, on a line each."""


def own_copy(path: Path) -> Path:
    """In a checked-out revision, its counterpart of a file in the working tree."""
    head, _, base = os.environ.get(TWINS_VARIABLE, "").partition("\n")
    real = path.resolve()
    if base and real.is_relative_to(head) and not real.is_relative_to(base):
        return base / real.relative_to(head)
    return path
