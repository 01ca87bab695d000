"""This module names the lines behind a leak, and behind a higher peak of memory."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ...model import Cause, Metric, Op
from ...rules.metrics import LEAK, MEMORY, MIB
from ...stats.work import place
from ...text.quantities import format_value
from ..evidence import Evidence

_MOST = 3
_LEAST_SHARE = 0.1


def memory_causes(evidence: Evidence, metrics: Mapping[str, Metric]) -> list[Cause]:
    """Return the lines that allocated the memory for which this measurement fails."""
    failing = {name for name, m in metrics.items() if m.verdict in ("regressed", "over-budget")}
    causes = []
    if LEAK in failing:
        said = "what this line makes is never freed; look for where it is stored"
        causes += _largest("leak", said, evidence.leaking_lines, ())
    if MEMORY in failing and (work := evidence.work):
        compared = evidence.compared_work
        before = compared.before.at_peak if compared else ()
        said = "{} more of the peak" if before else "{} of the peak"
        # A graph's own buffers are not followed, so for those the steps that are new have to tell.
        new_steps = compared.changes.added if compared and work.plan else ()
        sides = (new_steps, ()) if new_steps else (work.at_peak, before)
        causes += _largest("peak memory", f"{said} is allocated here", *sides)
    return causes


def _largest(name: str, wording: str, rows: Sequence[Op], before: Sequence[Op]) -> list[Cause]:
    growth: Counter[tuple[str, str]] = Counter()
    for sign, side in ((1, rows), (-1, before)):
        for row in side:
            growth[place(row)[1:]] += sign * int(row.allocated)
    lines, total = {place(row)[1:]: row for row in rows}, (+growth).total()
    return [
        Cause(
            name,
            "memory",
            0.0,
            size / total,
            source=lines[key].source or None,
            code=lines[key].code or None,
            detail=wording.format(format_value(size / MIB, "MB")),
        )
        for key, size in (+growth).most_common(_MOST)
        if size >= _LEAST_SHARE * total
    ]
