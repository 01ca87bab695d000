"""Counting the Python of one call, by the user's line."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

from ....model import Op
from ....system.clock import CLOCK
from ....torch_private.dynamo import is_compiler_runtime, keep_from_dynamo
from .lines import NOWHERE, Line, UserFiles

_MOST_LINES = 1000
_MOST_CALLERS = 12


def count_python(
    fn: Callable[..., Any], args: Any, kwargs: Any, files: UserFiles, *, compiled: bool
) -> tuple[int, tuple[Op, ...]]:
    """How many functions `fn` calls, itself included, and what each line of the user's ran.

    A line's steps are the times that it ran and the library functions that it called. In
    `compiled` code the compiler's wrappers are left out, so that an equal plan has equal Python.
    """
    steps: Counter[Line] = Counter()
    spent_ns: Counter[Line] = Counter()
    calls, since = 0, CLOCK.op_ns()
    line = next(files.stack(inspect.currentframe()), NOWHERE)
    # Each line that waits for a call to return is here, with the total of steps at that call.
    outer: list[tuple[Line, int]] = []
    callers: dict[Line, list[Line]] = {}
    beneath: Counter[Line] = Counter()
    waiting: Counter[Line] = Counter()
    total = 0

    def on_call(frame: FrameType, event: str, _: object) -> Any:
        nonlocal calls, total
        own = files[frame.f_code.co_filename]
        if compiled and _serves_a_graph(frame, files):
            return None
        calls += 1
        if own:
            outer.append((line, total))
            waiting[line] = waiting.get(line, 0) + 1
            return on_line
        steps[line], total = steps.get(line, 0) + 1, total + 1
        return None

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        nonlocal line, since, total
        spent_ns[line] = spent_ns.get(line, 0) + CLOCK.op_ns() - since
        if event == "line":
            line = (frame.f_code.co_filename, frame.f_lineno or 0)
            steps[line], total = steps.get(line, 0) + 1, total + 1
            if line not in callers:
                callers[line] = [caller for caller, _ in outer[:0:-1]]
        elif event == "return" and outer:
            line, total_before = outer.pop()
            waiting[line] -= 1
            if not waiting[line]:  # In a recursion the outermost call holds the others.
                beneath[line] = beneath.get(line, 0) + total - total_before
        since = CLOCK.op_ns()
        return on_line

    keep_from_dynamo(on_call, on_line)
    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        fn(*args, **kwargs)
    finally:
        sys.settrace(before)
    spent_ns[line] += CLOCK.op_ns() - since
    rows = tuple(
        Op(
            "python",
            files.source(each),
            files.code(each),
            calls=count,
            ms=spent_ns[each] / 1e6,
            mark=files.mark(each),
            callers=tuple(dict.fromkeys(map(files.source, callers.get(each, [])[:_MOST_CALLERS]))),
            beneath=beneath[each],
        )
        for each, count in sorted(steps.most_common(_MOST_LINES))
    )
    return calls, rows


def _serves_a_graph(frame: FrameType | None, files: UserFiles) -> bool:
    """Whether the compiler's runtime is nearer on the stack than any code of the user's."""
    while frame and not is_compiler_runtime(frame.f_code):
        if files[frame.f_code.co_filename]:
            return False
        frame = frame.f_back
    return frame is not None
