"""Measuring a base revision and the working tree, in pairs of fresh processes."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..clock import CLOCK
from ..errors import InputError
from ..gate.evidence import Evidence
from ..gate.judge import wants_more
from ..gate.recording import as_baseline
from .batch import EVERY_TEST, quietest
from .peer import Invocation, Peer, PeerLostError
from .protocol import Collected, Outcome, Plan, RunTest, Turn, Waiting

_LEAST_PAIRS = 2
_MOST_PAIRS = 8
_ROUNDS = 16
_LEAST_ROUNDS = 4
_ROUNDS_S = 4.0
"""A slow workload gets fewer rounds, down to the least."""

Outcomes = dict[str, list[Outcome]]


def evidence(heads: Sequence[Outcome], bases: Sequence[Outcome], name: str | None) -> Evidence:
    """What the pairs found for one measurement."""
    new, old = (
        [one.reading.run for outcome in side if (one := outcome.named(name))]
        for side in (heads, bases)
    )
    old = [run for run in old if "wall" in run.timings.metrics or run.first_call_ms is None]
    if not old:
        return Evidence(new)
    turns = [(a.turns, b.turns) for a, b in zip(old, new, strict=False)]
    took_turns = len(old) == len(new) and all(a and b for a, b in turns)
    return Evidence(new, as_baseline("", name, old, None), turns if took_turns else ())


@dataclass
class _Side:
    """One revision, and its process in the current pair."""

    invocation: Invocation
    plan: Plan
    outcomes: Outcomes = field(default_factory=dict)
    peer: Peer | None = None
    collected: Collected | None = None

    def start(self) -> None:
        if self.peer is None or not self.peer.alive:
            self.stop()
            self.peer, self.collected = Peer(self.invocation), None
            self.peer.begin(self.plan)

    def ready(self) -> Collected:
        self.start()
        assert self.peer is not None
        self.collected = self.collected or self.peer.expect(Collected)
        return self.collected

    def begin(self, test: str, *, in_turns: bool) -> Waiting | Outcome:
        try:
            collected = self.ready()
        except PeerLostError as error:
            return Outcome(test, "crashed", str(error))
        if why := collected.errors.get(test.partition("::")[0]):
            return Outcome(test, "failed", f"its file cannot be collected: {why}")
        return self.step(test, RunTest(test, in_turns, self.plan.quiet_canary_ms))

    def step(self, test: str, order: RunTest | Turn) -> Waiting | Outcome:
        assert self.peer is not None
        self.peer.send(order)
        return self.peer.advance(test)

    def finish(self, test: str, state: Waiting | Outcome) -> None:
        while isinstance(state, Waiting):
            state = self.step(test, Turn(granted=False))
        self.outcomes.setdefault(test, []).append(state)
        runs = [one.reading.run for one in state.measured]
        self.plan = replace(self.plan, quiet_canary_ms=quietest(runs, self.plan.quiet_canary_ms))

    def stop(self, *, politely: bool = True) -> None:
        if self.peer:
            self.peer.close(politely=politely)
        self.peer = None


class Match:
    """Pairs of processes run until every verdict is settled."""

    def __init__(
        self,
        head: tuple[Invocation, Plan],
        base: tuple[Invocation, Plan],
        progress: Callable[[str], None],
        max_time_s: float | None,
    ) -> None:
        self._head, self._base = _Side(*head), _Side(*base)
        self._progress = progress
        self._rounds_s = max_time_s or _ROUNDS_S
        self._random = random.Random()

    def play(self, pairs: int | None) -> tuple[Outcomes, Outcomes]:
        """The head's outcomes and the base's. `pairs` replaces the stopping rule."""
        head, base = self._head, self._base
        with ExitStack() as stack:
            for side in (head, base):
                stack.callback(side.stop, politely=False)
            head.plan = replace(head.plan, keep_traces=True)  # This process joins the first pair.
            try:
                collected = head.ready()
            except PeerLostError as error:
                return {EVERY_TEST: [Outcome(EVERY_TEST, "crashed", str(error))]}, {}
            tests = collected.tests
            for number in range(pairs or _MOST_PAIRS):
                if not tests:
                    break
                self._aim(tests, keep_traces=number == 0)
                label = f"pair {number + 1}"
                if collected.shareable:
                    self._side_by_side(tests, label)
                else:
                    self._one_after_the_other(tests, label, head_first=number % 2 == 0)
                least = pairs or _LEAST_PAIRS
                tests = [t for t in tests if any(self._open(t, insist=number + 1 < least))]
        return head.outcomes, base.outcomes

    def _aim(self, tests: list[str], *, keep_traces: bool) -> None:
        files = list(dict.fromkeys(test.partition("::")[0] for test in tests))
        for side in (self._head, self._base):
            there = [file for file in files if Path(side.plan.root, file).exists()]
            side.plan = replace(side.plan, files=there, keep_traces=keep_traces)

    def _open(self, test: str, *, insist: bool) -> Iterator[bool]:
        """For each measurement, whether another pair could matter."""
        heads, bases = self._head.outcomes[test], self._base.outcomes[test]
        if heads[-1].status != "passed" or bases[-1].status == "crashed":
            return
        for one in heads[0].measured:
            if one.reading.run.first_call_ms is not None:
                found = evidence(heads, bases, one.name)
                compared = found.baseline is not None and one.budget.compares
                yield (insist and compared) or wants_more(found, one.budget)

    def _one_after_the_other(self, tests: list[str], label: str, *, head_first: bool) -> None:
        sides = [("head", self._head), ("base", self._base)]
        for word, side in sides if head_first else reversed(sides):
            if side is self._base:
                self._check_base()
            for test in tests:
                self._progress(f"{label}, {word}: {test}")
                side.finish(test, side.begin(test, in_turns=False))
            side.stop()

    def _side_by_side(self, tests: list[str], label: str) -> None:
        head, base = self._head, self._base
        self._progress(f"{label}: starting")
        try:
            head.start()
        except PeerLostError:
            head.stop()  # Its first test tries again, and takes the blame.
        self._check_base()
        for test in tests:
            self._progress(f"{label}: {test}")
            new = head.begin(test, in_turns=True)
            if isinstance(new, Waiting) and not new.has_room:
                head.finish(test, new)
                head.stop()
                base.finish(test, base.begin(test, in_turns=False))
                base.stop()
                continue
            old = base.begin(test, in_turns=True)
            while isinstance(new, Waiting) and isinstance(old, Waiting):
                if new.name == old.name:
                    new, old = self._take_turns(test, new, old)
                else:
                    new = head.step(test, Turn(granted=False))
            head.finish(test, new)
            base.finish(test, old)
        head.stop()
        base.stop()

    def _check_base(self) -> None:
        try:
            self._base.ready()
        except PeerLostError as error:
            raise InputError(
                f"pytest does not start in the base revision: {error}; if it needs building or "
                "other packages, use --spyre-base-setup or --spyre-base-python"
            ) from None

    def _take_turns(
        self, test: str, new: Waiting, old: Waiting
    ) -> tuple[Waiting | Outcome, Waiting | Outcome]:
        sides = (self._head, self._base)
        states: list[Waiting | Outcome] = [new, old]
        start, cpu = CLOCK.seconds(), new.cpu
        for number in range(_ROUNDS):
            if number >= _LEAST_ROUNDS and CLOCK.seconds() - start > self._rounds_s:
                break
            for index in self._random.sample(range(2), 2):
                state = states[index] = sides[index].step(test, Turn(granted=True, cpu=cpu))
                if not isinstance(state, Waiting):
                    return states[0], states[1]
                cpu = state.cpu
        first, second = (side.step(test, Turn(granted=False)) for side in sides)
        return first, second
