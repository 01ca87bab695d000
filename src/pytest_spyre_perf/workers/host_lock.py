"""The xdist workers of one host share this lock, except while one needs the host alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import ReadWriteLock, Timeout


class HostLock:
    """A worker goes on without the lock after `patience_s`, or waits for ever if that is -1.

    Giving up is better than a deadlock with a lock that a test holds.
    """

    def __init__(self, path: Path, patience_s: float, on_wait: Callable[[], None]) -> None:
        self._lock = ReadWriteLock(path, is_singleton=False)
        self._patience_s, self._on_wait = patience_s, on_wait

    def share(self) -> None:
        """Hold the lock together with the other workers, until `release`."""
        self._take(self._lock.acquire_read)

    def release(self) -> None:
        """Let go of the lock, if it is held."""
        self._lock.release(force=True)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold the lock alone, once no other worker holds it. Afterwards it is not held at all."""
        self.release()
        self._take(self._lock.acquire_write)
        try:
            yield
        finally:
            self.release()

    def close(self) -> None:
        """Close the lock, and leave its file for the workers that are still running."""
        self._lock.close()

    def _take(self, acquire: Callable[..., object]) -> None:
        try:
            acquire(blocking=False)
        except Timeout:
            self._on_wait()
            with suppress(Timeout):
                acquire(timeout=self._patience_s)
