"""This module starts an extra pytest process, talks to it, and notices if it crashes or hangs."""

import json
import math
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

import msgspec
import psutil
from msgspec.structs import replace

from ..system import processes
from ..system.clock import REAL_NS
from ..system.paths import lack_of_space
from ..text.errors import InputError
from ..text.privacy import quotable
from . import CHANNEL_VARIABLE
from .protocol import (
    Assignment,
    Channel,
    Done,
    Hello,
    Message,
    Refusal,
    Started,
    TestOutcome,
    Waiting,
)

M = TypeVar("M", bound=Message)

_FLAGS: list[str] = [
    *subprocess._args_from_interpreter_flags(),  # type: ignore[attr-defined]
    *(
        f"-X{name}" if value is True else f"-X{name}={value}"
        for name, value in sys._xoptions.items()
    ),
]
"""These are the interpreter's flags, such as -O. The standard list lacks some -X options."""
_STALL_S, _STALL_SHARE = 3.0, 0.05
"""A process that uses less than this share of a CPU for this long is waiting for something."""
_SLICE_S = 0.2
_EXIT_S = 10.0
"""A child may take this long to exit once it has finished, or has been interrupted."""

_NOT_INHERITED = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")


class WorkerLostError(Exception):
    """The process crashed or hung, and has been stopped. The message says which."""


class WorkerStalledError(Exception):
    """The process still runs but is idle, perhaps waiting for a lock that the other side holds."""


class OutOfTimeError(Exception):
    """The time that --spyre-confirm-time allows has run out."""


@dataclass(frozen=True)
class Invocation:
    """An invocation says how to start pytest again."""

    python: str
    args: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    path: Sequence[str] | None
    """`path` becomes the child's `sys.path`. None leaves it to the interpreter `python`."""
    scratch: Path
    timeout_s: float
    redirect: Mapping[str, object] = field(default_factory=dict)
    """For a base revision, `redirect` holds the arguments of `boot.Redirect`."""
    deadline_ns: float = math.inf


class Worker:
    """Making a worker starts its process. Closing it stops that and all that it started."""

    def __init__(self, invocation: Invocation) -> None:
        self._timeout_s, self._deadline_ns = invocation.timeout_s, invocation.deadline_ns
        self._done = False
        self._folder = Path(tempfile.mkdtemp(dir=invocation.scratch))
        self._log = self._folder / "output.txt"
        self._started: Started | None = None
        env = {k: v for k, v in invocation.env.items() if not k.startswith(_NOT_INHERITED)}
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours.detach())
        boot = json.dumps({"path": invocation.path, "redirect": invocation.redirect})
        script = str(Path(__file__).with_name("boot.py"))
        with theirs, self._log.open("wb") as log:
            self._process = processes.start(
                [invocation.python, *_FLAGS, "-P", script, boot, *invocation.args],
                pass_fds=[theirs.fileno()],
                cwd=invocation.cwd,
                env=env | {CHANNEL_VARIABLE: str(theirs.fileno())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(politely=kind is None)

    def begin(self, assignment: Assignment) -> None:
        """Let the child load its conftests and collect."""
        self.expect(Hello)
        self.assign(assignment)

    def assign(self, assignment: Assignment) -> None:
        """Answer the child's `Hello`, and give it a scratch folder of its own."""
        self.send(replace(assignment, scratch=str(self._folder)))

    def send(self, message: Message) -> None:
        """Send a message. If the child has died, the next `receive` says how."""
        with suppress(OSError):
            self._channel.send(message)

    def receive(self, *, patient: bool = True) -> Message:
        """Return the child's next message, or raise WorkerLostError if it crashed or hung.

        A child that refuses to measure raises InputError. Unless `patient` is set, a child that
        sits idle raises WorkerStalledError.
        """
        cpu_s = -math.inf
        for waited in range(int(self._timeout_s / _SLICE_S) + 1):
            if REAL_NS() > self._deadline_ns:
                raise OutOfTimeError
            if not patient and waited % int(_STALL_S / _SLICE_S) == 1:
                before_s, cpu_s = cpu_s, self._cpu_s()
                if abs(cpu_s - before_s) < _STALL_SHARE * _STALL_S:
                    raise WorkerStalledError
            ended = self._process.poll() is not None
            try:
                message = self._channel.receive(_SLICE_S)
            except (EOFError, OSError):
                break
            except msgspec.DecodeError as error:
                raise self._lost(f"sent something unreadable ({error})") from None
            if isinstance(message, Refusal):
                raise InputError(message.reason)
            if isinstance(message, Started | TestOutcome):
                self._started = message if isinstance(message, Started) else None
            if isinstance(message, Done):
                self._done = True
            if message is not None:
                return message
            if ended:
                break
        else:
            raise self._lost(
                f"hung: it was silent for {self._timeout_s:g} s (if it is only slow, pass "
                f"--spyre-run-timeout={4 * self._timeout_s:g}; on Spyre, CPSAT_TIME_LIMIT_SECONDS "
                "shortens a long compile)"
            )
        raise self._lost(self._ending())

    def expect(self, *kinds: type[M], patient: bool = True) -> M:
        """Skip ahead to the next message of one of these kinds, and return it."""
        while not isinstance(message := self.receive(patient=patient), kinds):
            if isinstance(message, Done):
                raise self._lost(self._ending())
        return message

    def advance(self, test: str, *, patient: bool = True) -> Waiting | TestOutcome:
        """Wait until `test` wants a turn or ends. A crash is returned as an outcome too."""
        kinds: list[type[Waiting | TestOutcome]] = [Waiting, TestOutcome]
        try:
            return self.expect(*kinds, patient=patient)
        except WorkerLostError as error:
            return self.crash(error) or TestOutcome(test, "crashed", str(error))

    def crash(self, error: WorkerLostError) -> TestOutcome | None:
        """Return the outcome of the test that the child was running when it was lost, if any."""
        if self._started is None:
            return None
        return TestOutcome(
            self._started.test, "crashed", str(error), in_setup=self._started.in_setup
        )

    @property
    def alive(self) -> bool:
        """Say whether the child can still run a test."""
        return self._process.poll() is None

    def close(self, *, politely: bool = True) -> None:
        """Wait for the child's fixtures to close, or else interrupt it, which closes them too.

        Its exit status is ignored, since some runtimes abort after their work is done.
        """
        try:
            if politely and self.alive:
                self.send(Done())
                with suppress(WorkerLostError, InputError, subprocess.TimeoutExpired):
                    self._deadline_ns = math.inf
                    while not self._done:
                        self.receive()
                    self._process.wait(_EXIT_S)
        finally:
            processes.stop(self._process, 0 if self._done else _EXIT_S, signal.SIGINT)
            self._channel.connection.close()

    def _cpu_s(self) -> float:
        total = 0.0
        with suppress(psutil.Error):
            own = psutil.Process(self._process.pid)
            for each in (own, *own.children(recursive=True)):
                total += sum(each.cpu_times()[:4])
        return total

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        code = self._process.returncode
        if code is not None and code < 0:
            return f"crashed with signal {-code} ({signal.strsignal(-code)})"
        return f"exited early with status {code}"

    def _lost(self, what: str) -> WorkerLostError:
        processes.stop(self._process, _EXIT_S, signal.SIGINT)
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 20_000))
            lines = [line.strip() for line in log.read().decode(errors="replace").splitlines()]
        errors = [line for line in lines if re.search(r"Error\b|error:|ERROR", line)]
        said = f"; it said: {quotable(errors[-1])[:300]}" if errors else ""
        if full := lack_of_space(self._folder):
            said = f"; {full}"
        return WorkerLostError(f"an extra process {what}{said}")
