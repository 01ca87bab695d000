"""This module remembers the environment as it was when torch, and so torch-spyre, read it."""

import os
import sys
from collections.abc import Mapping

_seen: dict[str, str] = {}


class _Watcher:
    """This import finder finds nothing, and copies the environment when torch is looked for."""

    def find_spec(self, name: str, *_: object) -> None:
        # The last search before torch is loaded is the one that counts.
        if name == "torch" and name not in sys.modules:
            _seen.clear()
            _seen.update(os.environ)


def watch() -> None:
    """Start watching for torch's import. If it is already loaded, copy the environment now."""
    if "torch" in sys.modules:
        _seen.update(() if _seen else os.environ)
    elif not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())


def variables() -> Mapping[str, str]:
    """Return the environment at torch's import, or the current one if that was not seen."""
    return _seen or os.environ
