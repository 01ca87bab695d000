"""The errors that a user can cause."""


class InputError(ValueError):
    """Bad input. The message is one line: what was seen, the likely cause and the remedy."""
