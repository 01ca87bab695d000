"""An extra process talks to the process that started it through this module."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from .protocol import Alive, Assignment, Channel, Hello, Turn, Waiting


class Parent:
    """Making a `Parent` greets the parent process, and waits for its assignment."""

    def __init__(self, file: int, hello: Hello) -> None:
        os.set_inheritable(file, False)
        self.channel = Channel(file)
        self.channel.send(hello)
        assignment = self.channel.receive()
        if not isinstance(assignment, Assignment):
            raise SystemExit(0)
        self.assignment = assignment
        self.in_turns = False

    def alive(self) -> None:
        """Say that this process has not hung."""
        if threading.current_thread() is threading.main_thread():  # The channel has no lock.
            self.channel.send(Alive())

    def turns(self, name: str | None, has_room: Callable[[], bool]) -> "Turns | None":
        """Return the way to take turns with the other revision, if this test is to do so."""
        return Turns(self.channel, name, has_room()) if self.in_turns else None


@dataclass(frozen=True)
class Turns:
    """Through this, a measurement waits for the turns that the parent grants."""

    channel: Channel
    name: str | None
    has_room: bool

    def wait(self, cpu: int | None) -> tuple[bool, int | None]:
        """Hand over, and sleep until the parent grants or refuses the next turn."""
        self.channel.send(Waiting(self.name, cpu, self.has_room))
        turn = self.channel.receive()
        if not isinstance(turn, Turn):  # The parent has finished, and this run must end too.
            raise KeyboardInterrupt
        return turn.granted, turn.cpu
