"""The errors that a user can cause."""

WHEN_BUSY = (
    "record when it is quiet or with OMP_NUM_THREADS=1, or use --spyre-work-only, which needs no "
    "quiet machine"
)
"""This is the remedy for a recording that a busy machine has spoilt."""


class InputError(ValueError):
    """Bad input. The message is one line: what was seen, the likely cause and the remedy."""
