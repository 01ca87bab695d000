"""The one loop that decides whether to measure more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Known:
    """What is known about one test."""

    rounds: int
    """How often it has been measured: in processes, pairs of them, or times in place."""
    compared: bool = False
    """Whether another round would add to a comparison or to a baseline."""
    undecided: bool = False
    """Whether another round could change a verdict. Neither holds once the test has failed."""


Executor = Callable[[Sequence[str]], Mapping[str, Known]]
"""Measures these tests once more: in this process, a helper, a process run beforehand, or a pair
of revisions. It returns all that is now known about them."""


def plan(known: Mapping[str, Known], looks: Sequence[int]) -> list[str]:
    """The tests that need another round.

    A comparison is read only after a number of rounds that is in `looks`, and never goes past the
    last. Reading it after every round would give chance more tries than the interval allows for.
    """
    return [
        test
        for test, one in known.items()
        if one.rounds < looks[-1] and (one.undecided or (one.compared and one.rounds not in looks))
    ]


def gather(
    known: Mapping[str, Known],
    executor: Executor,
    looks: Sequence[int],
    agreed: Callable[[bool], object] = bool,
) -> None:
    """Measure until `plan` is content. `agreed` makes the ranks of torchrun decide as one."""
    while agreed(bool(more := plan(known, looks))):
        known = {**known, **executor(more)}
