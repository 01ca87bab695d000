"""This module notices a workload that has used up an iterator, and so does nothing any more."""

import gc
import itertools
import operator
from types import FunctionType, GeneratorType
from typing import Any

from ..text.errors import InputError
from .inspection import bound_to, is_a, reachable
from .workload import Arguments, Workload

USED_UP = (
    "the workload has used up an iterator, so its later calls do nothing; pass a list, or return "
    "a new iterator for each call from measure(..., setup=)"
)


class Iterators:
    """This watches the iterators that outlast a call and had items before the first one."""

    def __init__(self, workload: Workload, first_call: Arguments) -> None:
        fixed = {id(value) for value in (*workload.args, *workload.kwargs.values())}
        given = [v for v in (*first_call[0], *first_call[1].values()) if id(v) in fixed]
        fn = workload.fn
        if not workload.setup:  # A setup may refill whatever the function holds.
            given += bound_to(fn)
            if type(fn) is FunctionType:
                given += [fn.__globals__.get(name) for name in fn.__code__.co_names]
        found = (value for value in reachable(given, objects=False) if _is_iterator(value))
        self._watched = [each for each in found if not _is_empty(each)]

    def check(self, *, suspicious: bool = False) -> None:
        """Raise InputError if an iterator is used up.

        Some iterators can only be asked by taking an item. That is done only where `suspicious`
        says that the calls have become much shorter.
        """
        end = object()
        for each in self._watched:
            empty = _is_empty(each)
            if empty or (empty is None and suspicious and next(each, end) is end):
                raise InputError(USED_UP)


def _is_iterator(value: object) -> bool:
    return any("__next__" in vars(kind) for kind in type.mro(type(value)))


def _is_empty(iterator: Any) -> bool | None:
    """Say whether an iterator is used up, or return None if that cannot be told from outside."""
    if type(iterator) is GeneratorType:
        return iterator.gi_frame is None
    if is_a(iterator, (map, filter, zip, enumerate, itertools.starmap)):
        parts = reachable(gc.get_referents(iterator), objects=False, most=100)
        answers = {_is_empty(part) for part in parts if _is_iterator(part)}
        return True if True in answers else None if None in answers else False
    if type(iterator).__module__ == "builtins" and hasattr(iterator, "__length_hint__"):
        return operator.length_hint(iterator) == 0
    return None
