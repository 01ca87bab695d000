"""This module names a measurement in the same way in every output."""


def labelled(test: str, name: str | None) -> str:
    """Return a test's id, followed by the measurement's name where it has one."""
    return test if name is None else f"{test} ({name})"
