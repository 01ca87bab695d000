"""Forking a process that has collected its tests, so that an update imports its libraries once.

The first fork names each library that it imports, and the original imports it too, on another
core. Later forks inherit them. Every fork sets up its own fixtures and compiles for itself.
"""

import importlib
import importlib.util
import os
import signal
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import psutil

from .parent import Parent
from .protocol import Assignment, CanFork

_MANY_MODULES = 2500
"""With fewer, a fresh process starts in seconds, and has a hash seed and addresses of its own."""

_SET_BY_RUNNING = ("PYTEST_CURRENT_TEST", "TORCHINDUCTOR_CACHE_DIR")


class _ImportReporter:
    """A finder that finds nothing, and tells the original what is being imported."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._process = os.getpid()

    def find_spec(self, name: str, *_: object) -> None:
        if os.getpid() == self._process and threading.current_thread() is threading.main_thread():
            self._connection.send((name, _variables()))

    def finish(self) -> None:
        """Wait until the original has caught up, so that it does not disturb the timings."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self._connection.send(None)
            self._connection.recv()


def serve(parent: Parent, run_tests: Callable[[], object]) -> bool:
    """Run the tests in one fork for each assignment. False where a fork is not safe."""
    if not _safe():
        return False
    ours, theirs = Pipe()

    def first() -> None:
        reporter = _ImportReporter(theirs)
        sys.meta_path.insert(0, reporter)
        parent.before_timing = reporter.finish
        run_tests()

    fork = _fork(first)
    theirs.close()
    _import_along(ours)
    _wait(fork)
    while len(sys.modules) >= _MANY_MODULES and _safe():
        parent.channel.send(CanFork())
        if not isinstance(assignment := parent.channel.receive(), Assignment):
            break
        parent.assignment = assignment
        _wait(_fork(run_tests))
    return True


def _safe() -> bool:
    """A fork has none of the other threads, so with OpenMP started it would hang."""
    if sys.platform != "linux":
        return False
    _wait(_fork(lambda: None))  # OpenBLAS ends its idle threads at a fork.
    # pytest-rerunfailures keeps a thread for xdist's workers, which no test needs.
    spare = sum("run_server" in thread.name for thread in threading.enumerate())
    return bool(psutil.Process().num_threads() == 1 + spare)


def _fork(work: Callable[[], object]) -> int:
    """The fork ends without the session's clean-up, which is the original's to do."""
    sys.stdout.flush()
    if fork := os.fork():
        return fork
    status = 1
    try:
        work()
        status = 0
    finally:
        os._exit(status)


def _wait(fork: int) -> None:
    """If the fork crashed, end the same way: the parent knows what to make of that."""
    if (code := os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    if code:
        os._exit(abs(code))


def _import_along(connection: Connection) -> None:
    libraries = tuple(sysconfig.get_path(kind) for kind in ("purelib", "platlib", "stdlib"))
    alike = True
    with suppress(EOFError, OSError):
        while (message := connection.recv()) is not None:
            name, variables = message
            if name in sys.modules:
                continue
            # A test that sets a variable may mean it for the library that it imports next.
            alike = alike and variables == _variables()
            with suppress(Exception):  # An optional module is missing for the fork as well.
                spec = alike and importlib.util.find_spec(name.partition(".")[0])
                if spec and str(spec.origin).startswith(libraries):
                    importlib.import_module(name)
        connection.send(None)


def _variables() -> int:
    return hash(frozenset(pair for pair in os.environ.items() if pair[0] not in _SET_BY_RUNNING))
