"""The variables as they were when torch was imported, which is when torch-spyre reads them."""

import os
import sys
from collections.abc import Mapping

_seen: dict[str, str] = {}


class _Watcher:
    """A finder that finds nothing."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "torch" and name not in sys.modules:  # It may be looked for before it is loaded.
            _seen.clear()
            _seen.update(os.environ)


def watch() -> None:
    """Call this as early as possible. If torch is already there, now has to stand in for then."""
    if "torch" in sys.modules:
        _seen.update(() if _seen else os.environ)
    elif not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())


def variables() -> Mapping[str, str]:
    """Or today's, where nobody watched."""
    return _seen or os.environ
