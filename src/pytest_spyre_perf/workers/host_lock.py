"""Workers of one host share its CPUs, except while one of them is timing."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_POLL_S = 0.02


class HostLock:
    """A readers-writer lock. Everyone enters through a turnstile, which a writer keeps shut."""

    def __init__(self, stem: Path, patience_s: float, on_wait: Callable[[], None]) -> None:
        self._paths = [stem.with_suffix(suffix) for suffix in (".turnstile", ".room")]
        flags = os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW
        self._turnstile, self._room = (os.open(path, flags, 0o600) for path in self._paths)
        self._patience_s, self._on_wait = patience_s, on_wait

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Around every test."""
        try:
            self._take(self._turnstile, fcntl.LOCK_EX)
            self._take(self._room, fcntl.LOCK_SH)
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)
            yield
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)
            fcntl.flock(self._room, fcntl.LOCK_UN)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Inside `shared`: wait until the others are between tests, or are waiting too."""
        try:
            fcntl.flock(self._room, fcntl.LOCK_UN)
            self._take(self._turnstile, fcntl.LOCK_EX)
            self._take(self._room, fcntl.LOCK_EX)
            yield
        finally:
            self._take(self._room, fcntl.LOCK_SH)
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)

    def close(self) -> None:
        """Workers that are still running keep the files open."""
        for path, file in zip(self._paths, (self._turnstile, self._room), strict=True):
            path.unlink(missing_ok=True)
            os.close(file)

    def _take(self, file: int, mode: int) -> None:
        # Going on without it beats a deadlock with a lock of the tests' own; the probes still see
        # what the other workers do.
        for _ in range(int(self._patience_s / _POLL_S) + 1):
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                self._on_wait()
                time.sleep(_POLL_S)
            else:
                return
