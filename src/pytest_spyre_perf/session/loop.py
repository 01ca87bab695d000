"""This module holds the one loop that asks for more evidence."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from ..workers.worker import OutOfTimeError

T = TypeVar("T")


def settle(
    subjects: Sequence[T],
    is_open: Callable[[T], object],
    measure_again: Callable[[Sequence[T]], Sequence[T]],
    rounds: Sequence[int],
) -> None:
    """Measure the open subjects again, all together, until none is open or the rounds are used up.

    `rounds` says how many come before each further look at the verdicts. Looking after every round
    would give chance more tries than an interval allows for. `measure_again` returns the subjects
    that could be measured yet again, and may raise OutOfTimeError to end it all.
    """
    with suppress(OutOfTimeError):
        for count in rounds:
            subjects = [each for each in subjects if is_open(each)]
            for _ in range(count):
                subjects = measure_again(subjects) if subjects else []
