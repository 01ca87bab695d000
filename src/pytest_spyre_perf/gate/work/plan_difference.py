"""This module groups the steps that came and went into changes, each with its line."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...model import Op, StepKind
from ...stats.work import place
from .difference import Difference

_Place = tuple[str, str]
"""A place is a line's file and text, so that it stays the same when the line moves."""


@dataclass(frozen=True)
class StepChange:
    """In a change some steps take the place of others on the same lines. Either side may be
    empty."""

    came: Sequence[Op]
    went: Sequence[Op]

    @property
    def sign(self) -> str:
        """Return `+` for steps that are new, `-` for those that are gone, and `~` for both."""
        return "~" if self.came and self.went else "+" if self.came else "-"

    @property
    def step(self) -> Op:
        """Return the costliest of the steps, after which the change is named."""
        return max(self.came or self.went, key=lambda op: (op.ms, op.traffic))

    @property
    def name(self) -> str:
        """Return the sign and the step's name, such as `+ restickify`."""
        if self.step.step == "bundle":
            return "+ bundle" if self.growth("calls") > 0 else "- bundle"
        return f"{self.sign} {self.step.name}"

    def growth(self, field: str) -> float:
        """Return by how much one field of the steps grew in all."""
        came, went = (sum(getattr(op, field) for op in ops) for ops in (self.came, self.went))
        return float(came - went)

    @cached_property
    def new_ops(self) -> Counter[tuple[_Place, str]]:
        """Return the ops of the graph that each line has more of than before."""
        return _ops_by_line(self.came) - _ops_by_line(self.went)

    @cached_property
    def lost_ops(self) -> Counter[tuple[_Place, str]]:
        """Return the ops of the graph that each line has fewer of than before."""
        return _ops_by_line(self.went) - _ops_by_line(self.came)

    @cached_property
    def line(self) -> Op:
        """Return the part to blame: one with new ops before any other, and then the one that
        grew most."""
        parts = [(op, part) for op in self.came or self.went for part in _parts(op)]
        grown: Counter[_Place] = Counter()
        for ops, sign in ((self.came, 1), (self.went, -1)):
            for op in ops:
                for part in _parts(op):
                    calls = op.calls if op.parts else 1
                    grown[_place(part)] += int(sign * calls * (part.traffic + part.flops))
        new: Counter[_Place] = Counter()
        for (line, _), count in self.new_ops.items():
            new[line] += count

        def blame(each: tuple[Op, Op]) -> tuple[object, ...]:
            line = _place(each[1])
            return bool(each[1].source), new[line] > 0, max(0, grown[line]), new[line], each[0].ms

        return max(parts, key=blame)[1]


def step_changes(changes: Difference) -> list[StepChange]:
    """Return the changes of a plan. A bundle changes with each of its ops, so only their number
    counts."""

    def of(*kinds: StepKind) -> list[list[Op]]:
        return [[op for op in ops if op.step in kinds] for ops in (changes.added, changes.removed)]

    found = _by_shared_lines(*of("kernel", "library", "fallback", "fx")) + _op_by_op(*of("spyre"))
    bundles = StepChange(*of("bundle"))
    return [*found, bundles] if bundles.growth("calls") else found


def _op_by_op(came: Sequence[Op], went: Sequence[Op]) -> list[StepChange]:
    """Spyre's ops keep their names, so each is paired with its old self, as closely as can be."""
    found = []
    keys: tuple[Callable[[Op], object], ...] = (
        lambda op: (place(op), op.outputs),
        place,
        lambda op: (op.name, op.outputs),
    )
    for key in keys:
        new: defaultdict[object, list[Op]] = defaultdict(list)
        old: defaultdict[object, list[Op]] = defaultdict(list)
        for side, ops in ((new, came), (old, went)):
            for op in ops:
                side[key(op)].append(op)
        found += [StepChange(new[each], old[each]) for each in new if each in old]
        came, went = (
            [op for op in came if key(op) not in old],
            [op for op in went if key(op) not in new],
        )
    return [*found, *(StepChange([op], []) for op in came), *(StepChange([], [op]) for op in went)]


def _by_shared_lines(came: Sequence[Op], went: Sequence[Op]) -> list[StepChange]:
    """Each step joins the one on the other side with which it shares the most lines."""
    steps = [*came, *went]
    leader = list(range(len(steps)))

    def group_of(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    sides = range(len(came)), range(len(came), len(steps))
    for own, others in (sides, sides[::-1]):
        on_line = defaultdict(list)
        for other in others:
            for line in _lines(steps[other]):
                on_line[line].append(other)
        for index in own:
            shared = Counter(other for line in _lines(steps[index]) for other in on_line[line])
            likeness = {o: (n, steps[o].outputs == steps[index].outputs) for o, n in shared.items()}
            if likeness:
                partner = max(likeness, key=lambda other: likeness[other])
                leader[group_of(index)] = group_of(partner)
    groups = defaultdict(list)
    for index in range(len(steps)):
        groups[group_of(index)].append(index)
    return [
        StepChange(*([steps[index] for index in group if index in side] for side in sides))
        for group in groups.values()
    ]


def _parts(step: Op) -> Sequence[Op]:
    return step.parts or (step,)


def _place(part: Op) -> _Place:
    return place(part)[1:]


def _lines(step: Op) -> list[_Place]:
    """A line is also known by its number, which is all that an edit leaves of it."""
    return [line for part in _parts(step) for line in (_place(part), (part.source, ""))]


def _ops_by_line(steps: Sequence[Op]) -> Counter[tuple[_Place, str]]:
    counts: Counter[tuple[_Place, str]] = Counter()
    for step in steps:
        for part in _parts(step) if step.step != "bundle" else ():
            for name in part.inner if step.parts else (step.name.rpartition("::")[2],):
                counts[_place(part), name] += int(step.calls)
    return counts
