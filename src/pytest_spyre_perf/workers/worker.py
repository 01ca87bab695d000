"""An extra pytest process, seen from the process that started it."""

import json
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec.structs import replace

from ..system import processes
from ..system.paths import lack_of_space
from ..text.errors import InputError
from . import CHANNEL_VARIABLE, compile_cache_variables
from .protocol import Assignment, Channel, Done, Hello, Message, Outcome, Refusal, Started, Waiting

M = TypeVar("M", bound=Message)

_FLAGS: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
"""Such as -O. multiprocessing passes them on in the same way."""

_SLICE_S = 0.2
_EXIT_S = 10.0
"""How long a finished child may take to tear down its fixtures and release its card."""

_NOT_INHERITED = ("PYTEST_XDIST_", "PYTEST_CURRENT_TEST", "COV_CORE_", "COVERAGE_PROCESS_")


class WorkerLostError(Exception):
    """The process crashed or hung, and has been stopped. The message says which."""


@dataclass(frozen=True)
class Invocation:
    """How to start pytest again."""

    python: str
    args: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    path: Sequence[str] | None
    """`sys.path`, or None for that of `python`."""
    scratch: Path
    timeout_s: float
    fresh_cache: bool = False
    redirect: Mapping[str, object] = field(default_factory=dict)
    """For a base revision: the arguments of `boot.Redirect`."""


class Worker:
    """Started at once. Every way out of it stops the process and all that it started."""

    def __init__(self, invocation: Invocation) -> None:
        self._timeout_s = invocation.timeout_s
        self._folder = Path(tempfile.mkdtemp(dir=invocation.scratch))
        self._log = self._folder / "output.txt"
        self._started: Started | None = None
        env = {k: v for k, v in invocation.env.items() if not k.startswith(_NOT_INHERITED)}
        if invocation.fresh_cache:
            env |= compile_cache_variables(self._folder / "cache")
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
        """Let it load its conftests and collect."""
        self.expect(Hello)
        self.assign(assignment)

    def assign(self, assignment: Assignment) -> None:
        """It works in a folder of its own."""
        self.send(replace(assignment, scratch=str(self._folder)))

    def send(self, message: Message) -> None:
        """If it has died, the next `receive` says how."""
        with suppress(OSError):
            self._channel.send(message)

    def receive(self) -> Message:
        """Raises WorkerLostError, or InputError where the child refuses to measure."""
        for _ in range(int(self._timeout_s / _SLICE_S) + 1):
            ended = self._process.poll() is not None
            try:
                message = self._channel.receive(_SLICE_S)
            except (EOFError, OSError):
                break
            except msgspec.DecodeError as error:
                raise self._lost(f"sent something unreadable ({error})") from None
            if isinstance(message, Refusal):
                raise InputError(message.reason)
            if isinstance(message, Started | Outcome):
                self._started = message if isinstance(message, Started) else None
            if message is not None:
                return message
            if ended:
                break
        else:
            raise self._lost(
                f"hung: it was silent for {self._timeout_s:g} s (--spyre-run-timeout; on Spyre, "
                "CPSAT_TIME_LIMIT_SECONDS shortens a long compile)"
            )
        raise self._lost(self._ending())

    def expect(self, kind: type[M]) -> M:
        """The next message, which must be a `kind`."""
        while not isinstance(message := self.receive(), kind):
            if isinstance(message, Done):
                raise self._lost(self._ending())
        return message

    def advance(self, test: str) -> Waiting | Outcome:
        """Until `test` wants a turn or ends. A crash is an outcome too."""
        try:
            while not isinstance(message := self.receive(), Waiting | Outcome):
                if isinstance(message, Done):
                    raise self._lost(self._ending())
        except WorkerLostError as error:
            return self.crash(error) or Outcome(test, "crashed", str(error))
        return message

    def crash(self, error: WorkerLostError) -> Outcome | None:
        """The outcome of the test that it was running when it was lost, if any."""
        if self._started is None:
            return None
        return Outcome(self._started.test, "crashed", str(error), in_setup=self._started.in_setup)

    @property
    def alive(self) -> bool:
        """Whether it can still run a test."""
        return self._process.poll() is None

    def close(self, *, politely: bool = True) -> None:
        """How it exits does not matter: some runtimes abort after their work is done."""
        try:
            if politely and self.alive:
                self.send(Done())
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_S)
        finally:
            processes.stop(self._process)
            self._channel.connection.close()

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        code = self._process.returncode
        if code is not None and code < 0:
            return f"crashed with signal {-code} ({signal.strsignal(-code)})"
        return f"exited early with status {code}"

    def _lost(self, what: str) -> WorkerLostError:
        processes.stop(self._process)
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 20_000))
            lines = [line.strip() for line in log.read().decode(errors="replace").splitlines()]
        errors = [line for line in lines if re.search(r"Error\b|error:|ERROR", line)]
        said = f"; it said: {errors[-1][:300]}" if errors else ""
        if full := lack_of_space(self._folder):
            said = f"; {full}"
        return WorkerLostError(f"an extra process {what}{said}")
