"""The causes of a slowdown, in the words and figures that every report shares."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ..model import SLOW, Cause, Result
from ..rules.metrics import DEVICE, WALL, WORK
from ..text.modules import is_outermost
from ..text.quantities import format_count, format_ms, plural

_MOST_LEADING = 3
_UNTIMED = ("memory", "compiler")
"""These kinds of cause explain a metric other than the time of a call."""
_MOST_OF_IT = 0.7
"""Modules are named only where together they hold this share of the change."""
_WORTH_A_LINE = 0.1
"""A cause after the first needs this share of the change to be named in a failure."""


def apportioned(result: Result) -> list[Cause]:
    """Return the ops, kernels, steps and Python of a result, as parts of the time that it gained.

    Causes are timed in other calls than the verdict is, with the profiler on or op by op. They are
    scaled down where they would add up to more than the change that the verdict states.
    """
    causes = [cause for cause in result.causes if cause.kind not in ("module", "span")]
    gained_ms, change_ms = sum(map(_added_ms, causes)), _change_ms(result)
    if not (gained_ms and change_ms):
        return causes
    scale = min(1.0, change_ms / gained_ms)

    def scaled(cause: Cause) -> Cause:
        added_ms = _added_ms(cause) * scale
        return replace(cause, change_ms=added_ms, share=added_ms / change_ms or None)

    return [cause if cause.kind in _UNTIMED else scaled(cause) for cause in causes]


def leading(result: Result) -> list[Cause]:
    """Return the few causes that are worth reading first, with one for each thing that failed."""
    causes = apportioned(result)
    large = [cause for cause in causes[1:] if (cause.share or 0) >= _WORTH_A_LINE]
    shown = (causes[:1] + large)[:_MOST_LEADING]
    for cause in causes:
        if cause.kind in _UNTIMED and _subject(cause) not in map(_subject, shown):
            shown.append(cause)
    return shown


def callers(cause: Cause) -> str:
    """Name the lines through which the test reached a cause, innermost first."""
    return f"called from {', '.join(cause.callers[:_MOST_LEADING])}" if cause.callers else ""


def remainder(result: Result, shown: Sequence[Cause]) -> Cause | None:
    """Return the part of the change that `shown` leaves over, where that is worth a line."""
    change_ms, shown_ms = _change_ms(result), sum(map(_added_ms, shown))
    if not (change_ms and shown_ms) or shown_ms > (1 - _WORTH_A_LINE / 2) * change_ms:
        return None
    return Cause("elsewhere in the call", "op", change_ms - shown_ms, 1 - shown_ms / change_ms)


def places(result: Result) -> list[str]:
    """Name the modules and spans that hold the change. Their time is that of the causes again."""
    # The outermost module holds every change, and one of many that changed alike would mislead.
    modules = [c for c in result.causes if c.kind == "module" and not is_outermost(c.name)]
    if sum(module.share or 0 for module in modules) < _MOST_OF_IT:
        modules = []
    spans = [cause for cause in result.causes if cause.kind == "span"]
    names = [f"{cause.kind} {cause.name}" for cause in (*modules, *spans)]
    more = len(names) - _MOST_LEADING
    return [*names[:_MOST_LEADING], f"and {more} more"] if more > 0 else names


def describe(cause: Cause) -> str:
    """Return a line such as `aten::clone   new, 24 calls   +390 us (83% of the change)`."""
    has_share = cause.share is not None and cause.kind != "memory"  # Its detail has its size.
    share = f"({cause.share:.0%} of the change)" if has_share else ""
    cost = f"{signed_ms(cause)} {share}".strip()
    return "   ".join(filter(None, (title(cause), what_changed(cause), cost)))


def title(cause: Cause) -> str:
    """Name a cause, with its kind where the name does not show it."""
    if cause.kind == "python":
        return "python (outside any op)"
    return f"kernel {cause.name}" if cause.kind == "kernel" else cause.name


def signed_ms(cause: Cause) -> str:
    """Return the time that a cause added or saved, or nothing where it has no price."""
    if not cause.change_ms:
        return ""
    return ("+" if cause.change_ms > 0 else "") + format_ms(cause.change_ms)


def what_changed(cause: Cause) -> str:
    """Return words such as `new, 2 calls`, `3 -> 6 calls` or `float32 -> float64`."""
    if not cause.calls or cause.kind == "python":
        return cause.detail
    before, after = cause.calls
    calls = plural(after, "call")
    if not before or not after:
        return f"new, {calls}" if after else "no longer runs"
    changes = []
    if format_count(before) != format_count(after):
        changes.append(f"{format_count(before)} -> {calls}")
    if cause.inputs and all(cause.inputs) and (inputs := _changed_inputs(*cause.inputs)):
        changes.append(inputs)
    return ", ".join(changes) or f"{calls} as before"


def _changed_inputs(old: str, new: str) -> str:
    """A trace lists the inputs of an op's costliest calls, and noise can reorder the lesser."""
    types = [", ".join(dict.fromkeys(re.findall(r"(\w+)\[", side))) for side in (old, new)]
    if types[0] != types[1]:
        return " -> ".join(types)
    before, after = old.split(" | "), new.split(" | ")
    was = next((each for each in before if each not in after), before[0])
    return "" if after[0] in before else f"{was} -> {after[0]}"


def _subject(cause: Cause) -> str:
    """A leak and a higher peak are both of the kind `memory`, and differ in their names."""
    return cause.name if cause.kind == "memory" else cause.kind


def _added_ms(cause: Cause) -> float:
    """A cause with no share either saved time, or only waited for a slower kernel."""
    return max(0.0, cause.change_ms) if cause.share else 0.0


def _change_ms(result: Result) -> float:
    """Return by how much the time that decided the verdict grew, or zero if no time decided."""
    times = (result.metrics.get(name) for name in (DEVICE, WALL, WORK))
    slow = [metric for metric in times if metric and metric.verdict in SLOW and metric.baseline]
    slow.sort(key=lambda metric: metric.verdict != result.verdict)
    return max(0.0, (slow[0].baseline or 0) * (slow[0].change or 0)) if slow else 0.0
