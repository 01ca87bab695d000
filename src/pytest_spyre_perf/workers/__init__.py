"""This package runs extra pytest processes, and checks out git revisions to run them in.

The "head" is the working tree, and the "base" is the revision that it is compared with.
"""

import os
from pathlib import Path

CHANNEL_VARIABLE = "SPYRE_PERF_CHANNEL"
"""In an extra process, this variable holds the file descriptor that leads to the parent."""

TWINS_VARIABLE = "SPYRE_PERF_TWINS"
"""In a base's process, this variable holds the head's folder and the base's, a line each."""


def own_copy(path: Path) -> Path:
    """In a base's process, return the base's counterpart of a file in the working tree."""
    head, _, base = os.environ.get(TWINS_VARIABLE, "").partition("\n")
    real = path.resolve()
    if base and real.is_relative_to(head) and not real.is_relative_to(base):
        return base / real.relative_to(head)
    return path
