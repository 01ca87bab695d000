"""What a pytest process and the extra processes that it starts say to each other."""

import socket
from typing import Literal

import msgspec

from ..gate.budget import Budget
from ..model import Reading

Status = Literal["passed", "failed", "skipped", "missing", "interrupted", "crashed"]
Streams = list[tuple[str | None, int]]
"""The size of the stream probe for each measurement of a test. All processes must use the same."""


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Hello(_Message, frozen=True):
    """The child has read its configuration, and has loaded no conftest yet."""

    root: str
    baseline_dir: str
    machine: str | None
    match_env: tuple[str, ...]


class Plan(_Message, frozen=True):
    """The answer to `Hello`."""

    root: str
    scratch: str
    on_demand: bool
    """Whether to wait for `RunTest`, or run the performance tests unasked."""
    files: list[str] | None = None
    """Collect these in place of the command line's."""
    skip: list[str] = []
    card: int | None = None
    quiet_canary_ms: float | None = None
    keep_traces: bool = False
    streams_mb: dict[str, Streams] = {}


class Collected(_Message, frozen=True):
    """The child's tests."""

    tests: list[str]
    """The performance tests, in order."""
    tree: dict[str, list[str]]
    """For each module and class, the names directly inside it."""
    errors: dict[str, str]
    """Why a file could not be collected."""
    shareable: bool


class RunTest(_Message, frozen=True):
    """Run one test."""

    test: str
    in_turns: bool = False
    quiet_canary_ms: float | None = None
    streams_mb: Streams = []


class Started(_Message, frozen=True):
    """A phase of a test has begun, so a crash now is that test's."""

    test: str
    in_setup: bool


class Waiting(_Message, frozen=True):
    """A measurement is ready for its next turn."""

    name: str | None
    cpu: int | None
    has_room: bool


class Turn(_Message, frozen=True):
    """The answer to `Waiting`. Refused its first turn, a measurement samples alone."""

    granted: bool
    cpu: int | None = None


class Measured(msgspec.Struct, frozen=True):
    """One measurement of a test."""

    name: str | None
    budget: Budget
    reading: Reading


class Outcome(_Message, frozen=True):
    """How a test ended in one process."""

    test: str
    status: Status
    detail: str = ""
    measured: list[Measured] = []
    in_setup: bool = False

    def named(self, name: str | None) -> Measured | None:
        """Its measurement called `name`."""
        return next((one for one in self.measured if one.name == name), None)


def streams_of(measured: list[Measured]) -> Streams:
    """What these used."""
    return [(one.name, one.reading.run.timings.stream_mb) for one in measured]


class Refusal(_Message, frozen=True):
    """The child cannot measure what was meant, so the run must not go on."""

    reason: str


class Done(_Message, frozen=True):
    """Asks the child to end, or says that it has."""


Message = Hello | Plan | Collected | RunTest | Started | Waiting | Turn | Outcome | Refusal | Done
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Channel:
    """Messages over a socket, as JSON after their length."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._buffer = bytearray()

    def send(self, message: Message) -> None:
        """Raises OSError if the other end has gone."""
        data = msgspec.json.encode(message)
        self.connection.sendall(len(data).to_bytes(8) + data)

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """None after `timeout_s` of silence. Raises EOFError if the other end has gone."""
        self.connection.settimeout(timeout_s)
        try:
            while len(self._buffer) < (end := 8 + int.from_bytes(self._buffer[:8])):
                if not (chunk := self.connection.recv(1 << 20)):
                    raise EOFError
                self._buffer += chunk
        except TimeoutError:
            return None
        finally:
            self.connection.settimeout(None)
        data = self._buffer[8:end]
        del self._buffer[:end]
        return _DECODER.decode(data)
