"""These are the messages between a pytest process and the extra processes that it starts."""

from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Literal

import msgspec

from ..gate.budget import Budget
from ..model import Reading, Run

Status = Literal["passed", "failed", "skipped", "missing", "interrupted", "crashed"]

EVERY_TEST = ""
"""An outcome that concerns a whole process has this in place of a test's id."""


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
    """The parent answers `Hello` with what the child is to do."""

    root: str
    scratch: str = ""
    on_demand: bool = False
    """With `on_demand` the child waits for `RunTest`. Otherwise it runs every performance test."""
    files: list[str] | None = None
    """The child collects these `files` in place of those on the command line."""
    skip: list[str] = []
    card: int | None = None
    keep_traces: bool = False
    prices: bool = True
    """`prices` says whether to time each op, which only a new baseline and changed work need."""
    ignore_skips: bool = False
    """`ignore_skips` runs a test even if it is marked to be skipped."""


class Collected(_Message, frozen=True):
    """The child has collected its tests."""

    tests: list[str]
    """`tests` lists the performance tests in order."""
    tree: dict[str, list[str]]
    """`tree` gives the names directly inside each module and class."""
    errors: dict[str, str]
    """`errors` says for each file that could not be collected why that was."""
    shareable: bool


class RunTest(_Message, frozen=True):
    """The parent asks the child to run one test."""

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
    """The parent answers `Waiting`. A measurement that is refused its first turn samples alone."""

    granted: bool
    cpu: int | None = None


class Measured(msgspec.Struct, frozen=True):
    """This is one measurement that a test made, with the budget that applies to it."""

    name: str | None
    budget: Budget
    reading: Reading


class TestOutcome(_Message, frozen=True):
    """An outcome says how a test ended in one process."""

    test: str
    status: Status
    detail: str = ""
    measured: list[Measured] = []
    in_setup: bool = False
    file_digest: int | None = None
    """`file_digest` is a digest of the code in the test's file, without its comments."""

    def named(self, name: str | None) -> Measured | None:
        """Return the test's measurement called `name`, if it made one."""
        return next((one for one in self.measured if one.name == name), None)

    def trouble(self) -> str:
        """Say why a measurement is missing, in words that follow "the test"."""
        words = {
            "passed": "did not make this measurement",
            "missing": "was not found",
            "crashed": "was lost",
        }
        return words.get(self.status, self.status) + (f" ({self.detail})" if self.detail else "")


class Pairing(msgspec.Struct, frozen=True):
    """A pairing says how a test ended in the head and in the base, for each pair of processes."""

    heads: list[TestOutcome] = []
    bases: list[TestOutcome] = []
    last_resort: bool = False
    """`last_resort` says that the base lacked the test, and was given the head's test file."""

    def add(self, pair: tuple[TestOutcome, TestOutcome]) -> None:
        """Note one more pair."""
        self.heads.append(pair[0])
        self.bases.append(pair[1])

    @property
    def can_go_on(self) -> bool:
        """Say whether both sides ran the test, so that another pair could tell more."""
        return self.heads[-1].status == "passed" and bool(self.bases[-1].measured)


def runs_named(outcomes: Sequence[TestOutcome], name: str | None) -> list[Run]:
    """Return the run of one measurement from each process that made it."""
    return [one.reading.run for outcome in outcomes if (one := outcome.named(name))]


class Refusal(_Message, frozen=True):
    """The child cannot measure what was meant, so the run must not go on."""

    reason: str


class Done(_Message, frozen=True):
    """The parent asks the child to end, or the child says that it has ended."""


Message = (
    Hello
    | Assignment
    | Collected
    | RunTest
    | Started
    | Alive
    | Waiting
    | Turn
    | TestOutcome
    | Refusal
    | Done
)
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class Channel:
    """A channel carries messages as JSON, which another release of Python can read too."""

    def __init__(self, file: int) -> None:
        self.connection = Connection(file)

    def send(self, message: Message) -> None:
        """Send a message, or raise OSError if the other end has gone."""
        self.connection.send_bytes(msgspec.json.encode(message))

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """Return a message, or None after `timeout_s`. Raise EOFError if the other end has gone."""
        if timeout_s is not None and not self.connection.poll(timeout_s):
            return None
        return _DECODER.decode(self.connection.recv_bytes())
