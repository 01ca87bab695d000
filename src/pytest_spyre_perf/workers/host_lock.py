"""The xdist workers of one host share it, except while one of them needs it alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import ReadWriteLock, Timeout


class HostLock:
    """After `patience_s` a worker goes on without it, which beats a deadlock with a test's lock.

    With a patience of -1 it waits for as long as it takes.
    """

    def __init__(self, path: Path, patience_s: float, on_wait: Callable[[], None]) -> None:
        self._lock = ReadWriteLock(path, is_singleton=False)
        self._patience_s, self._on_wait = patience_s, on_wait

    def share(self) -> None:
        """Hold it beside the other workers, until `release`."""
        self._take(self._lock.acquire_read)

    def release(self) -> None:
        """It does nothing where the lock is not held."""
        self._lock.release(force=True)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait until no other worker holds it. Afterwards this one does not hold it either."""
        self.release()
        self._take(self._lock.acquire_write)
        try:
            yield
        finally:
            self.release()

    def close(self) -> None:
        """Its file stays for the workers that are still running."""
        self._lock.close()

    def _take(self, acquire: Callable[..., object]) -> None:
        try:
            acquire(blocking=False)
        except Timeout:
            self._on_wait()
            with suppress(Timeout):
                acquire(timeout=self._patience_s)
