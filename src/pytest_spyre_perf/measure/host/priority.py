"""Going ahead of other processes for the length of a measurement, where the system allows it."""

import os
import sys
from contextlib import suppress

import psutil

from .load import thread_ids

_RAISED = -19
"""One short of the top, so that a thread which the user put there is not taken for ours."""


class Priority:
    """Needs Linux, and root or CAP_SYS_NICE. A run started under `nice` stays as it is."""

    def __init__(self) -> None:
        self._tried = self._raised = False

    def go_first(self) -> None:
        """Child processes rise too, so what they cost the workload stays the same."""
        if not self._tried and sys.platform == "linux" and os.getpriority(os.PRIO_PROCESS, 0) == 0:
            self._raised = _change(0, _RAISED)
        self._tried = True

    def restore(self) -> None:
        """Also for threads and children that have inherited it."""
        if self._raised:
            _change(_RAISED, 0)
        self._tried = self._raised = False


def _change(old: int, new: int) -> bool:
    """Linux keeps a priority for each thread."""
    this, changed = psutil.Process(), False
    for process in (this, *this.children(recursive=True)):
        for thread in thread_ids(process.pid):
            with suppress(OSError):
                if os.getpriority(os.PRIO_PROCESS, thread) == old:
                    os.setpriority(os.PRIO_PROCESS, thread, new)
                    changed = True
    return changed
