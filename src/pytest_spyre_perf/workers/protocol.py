"""What a pytest process and the extra processes that it starts say to each other."""

from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Literal

import msgspec

from ..gate.budget import Budget
from ..model import Reading, Run

Status = Literal["passed", "failed", "skipped", "missing", "interrupted", "crashed"]

EVERY_TEST = ""
"""The test of an outcome that concerns a whole process."""


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Hello(_Message, frozen=True):
    """The child has read its configuration, and has loaded no conftest yet."""

    root: str
    baseline_dir: str
    machine: str | None
    match_env: tuple[str, ...]
    runs: int | None


class Assignment(_Message, frozen=True):
    """The answer to `Hello`."""

    root: str
    scratch: str = ""
    on_demand: bool = False
    """Whether to wait for `RunTest`, or run the performance tests unasked."""
    files: list[str] | None = None
    """Collect these in place of the command line's."""
    skip: list[str] = []
    card: int | None = None
    keep_traces: bool = False
    prices: bool = True
    """Whether to time each op, which only a new baseline and changed work need."""
    ignore_skips: bool = False
    """Whether to run a test although it is marked to be skipped."""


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


class Started(_Message, frozen=True):
    """A phase of a test has begun, so a crash now is that test's."""

    test: str
    in_setup: bool


class Alive(_Message, frozen=True):
    """A compile has finished, so a long silence was no hang."""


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
    file_digest: int | None = None
    """A digest of the code in the test's file, which its comments do not change."""

    def named(self, name: str | None) -> Measured | None:
        """Its measurement called `name`."""
        return next((one for one in self.measured if one.name == name), None)

    def trouble(self) -> str:
        """Why it lacks a measurement, in words that follow "the test"."""
        words = {
            "passed": "did not make this measurement",
            "missing": "was not found",
            "crashed": "was lost",
        }
        return words.get(self.status, self.status) + (f" ({self.detail})" if self.detail else "")


class Pairing(msgspec.Struct, frozen=True):
    """How a test ended in each pair of processes, in the working tree and in another revision."""

    heads: list[Outcome] = []
    bases: list[Outcome] = []
    last_resort: bool = False
    """Whether the base was given the working tree's test file, as it has no such test."""

    def add(self, pair: tuple[Outcome, Outcome]) -> None:
        """Note one more pair."""
        self.heads.append(pair[0])
        self.bases.append(pair[1])

    @property
    def can_go_on(self) -> bool:
        """Whether both sides ran the test, so that another pair could tell more."""
        return self.heads[-1].status == "passed" and bool(self.bases[-1].measured)


def runs_named(outcomes: Sequence[Outcome], name: str | None) -> list[Run]:
    """The run of one measurement, from each process that made it."""
    return [one.reading.run for outcome in outcomes if (one := outcome.named(name))]


class Refusal(_Message, frozen=True):
    """The child cannot measure what was meant, so the run must not go on."""

    reason: str


class Done(_Message, frozen=True):
    """Asks the child to end, or says that it has."""


Message = (
    Hello
    | Assignment
    | Collected
    | RunTest
    | Started
    | Alive
    | Waiting
    | Turn
    | Outcome
    | Refusal
    | Done
)
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Channel:
    """Messages as JSON, which another release of Python can read too."""

    def __init__(self, file: int) -> None:
        self.connection = Connection(file)

    def send(self, message: Message) -> None:
        """Raises OSError if the other end has gone."""
        self.connection.send_bytes(msgspec.json.encode(message))

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """None after `timeout_s` of silence. Raises EOFError if the other end has gone."""
        if timeout_s is not None and not self.connection.poll(timeout_s):
            return None
        return _DECODER.decode(self.connection.recv_bytes())
