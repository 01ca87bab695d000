"""Signs of life during a long compile, or while extra processes run."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..text.quantities import printable

_FIRST_S = 5.0
_EVERY_S = 10.0


class Progress:
    """Writes to the real stderr, past pytest's capture. It is silent until it is opened."""

    def __init__(self) -> None:
        self._file: int | None = None
        self._status = ""
        self._mid_line = False

    def open(self) -> None:
        """Start to write. Call this while pytest is capturing nothing."""
        with suppress(OSError):
            self._file = self._file or os.dup(2)

    def close(self) -> None:
        """Be silent again."""
        if self._file:
            os.close(self._file)
        self._file = None

    def update(self, status: str) -> None:
        """Set what to say if the work takes long. This is cheap enough to call between samples."""
        self._status = status

    def say(self, text: str) -> None:
        """Write a line now."""
        line = printable(text)
        if self._file:
            start = "\n" if self._mid_line else ""
            with suppress(OSError):
                os.write(self._file, f"{start}spyre-perf: {line}\n".encode())
        self._mid_line = False

    @contextmanager
    def during(self, subject: str, *, mid_line: bool = True) -> Iterator[None]:
        """Report the status every few seconds. `mid_line` says that pytest's line is not ended."""
        done = threading.Event()

        def report() -> None:
            waited_s = _FIRST_S
            while not done.wait(_FIRST_S if waited_s == _FIRST_S else _EVERY_S):
                self.say(f"{subject}: {self._status} ({waited_s:.0f} s so far)")
                waited_s += _EVERY_S

        self._status, self._mid_line = "starting", mid_line
        thread = threading.Thread(target=report, name="spyre-perf progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
