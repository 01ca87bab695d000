"""This module finds which ops were added, removed or left alone, and on which lines."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ...model import Baseline, Op, Plan, Run, Work
from ...stats.work import identity, place


@dataclass(frozen=True)
class Difference:
    """This is the difference between two calls. Rows that vary between calls are left out of it."""

    added: Sequence[Op]
    """Each added row has only the calls that are new, and their part of the row's costs."""
    removed: Sequence[Op]
    unchanged: Sequence[tuple[Op, Op]]
    """Each unchanged op is given before and after, summed over its lines."""
    lines: Sequence[Op]
    """`lines` holds the lines that run more Python, each with the steps that are new."""
    python_changed: bool
    varying_share: float
    """`varying_share` is the share of the ops that vary between calls."""

    @property
    def ops_changed(self) -> bool:
        """Say whether any op was added, removed or reshaped."""
        return bool(self.added or self.removed)

    def __bool__(self) -> bool:
        return self.ops_changed or self.python_changed


def alike(before: Work, after: Work) -> tuple[Work, Work]:
    """Code that was generated for other vector instructions or threads differs by that alone."""
    if not (before.plan and after.plan) or before.plan.target == after.plan.target:
        return before, after
    return _without_text(before, before.plan), _without_text(after, after.plan)


def _without_text(work: Work, plan: Plan) -> Work:
    ops = tuple(replace(op, text="") for op in work.ops)
    return replace(work, ops=ops, plan=replace(plan, text="", target=""))


def difference(before: Work, after: Work, *, same_python: bool = True) -> Difference:
    """Without `same_python` the libraries differ, and their Python says nothing of the code."""
    rows = (*before.ops, *after.ops, *before.lines, *after.lines)
    varying = {place(op) for op in rows if op.varies}

    def steady(table: Sequence[Op]) -> list[Op]:
        return [op for op in table if place(op) not in varying]

    old, new = (_grouped(steady(side.ops)) for side in (before, after))
    added, removed, unchanged = [], [], []
    for key in {**old, **new}:
        was, now = _total(old[key]), _total(new[key])
        if now.calls > was.calls:
            added += _surplus(new[key], old[key])
        elif was.calls > now.calls:
            removed += _surplus(old[key], new[key])
        if shared := min(was.calls, now.calls):
            unchanged.append((_part(was, shared), _part(now, shared)))
    old_lines, new_lines = (steady(side.lines) if same_python else [] for side in (before, after))
    steps = _total(new_lines).calls - _total(old_lines).calls
    calls = _total(after.ops).calls
    return Difference(
        added,
        removed,
        unchanged,
        _surplus(new_lines, old_lines) if steps > 0 else [],
        steps != 0,
        1 - _total(steady(after.ops)).calls / calls if calls else 0.0,
    )


def _grouped(ops: Sequence[Op]) -> defaultdict[Hashable, list[Op]]:
    groups = defaultdict(list)
    for op in ops:
        groups[identity(op)].append(op)
    return groups


def _total(ops: Sequence[Op]) -> Op:
    calls, ms, gap_ms = (
        sum(getattr(op, field) for op in ops) for field in ("calls", "ms", "gap_ms")
    )
    return Op("", calls=calls, ms=ms, gap_ms=gap_ms)


def _part(op: Op, calls: float) -> Op:
    fields = ("ms", "gap_ms", "flops", "traffic", "allocated", "syncs", "relayouts", "predicted_ms")
    return replace(op, calls=calls, **{f: getattr(op, f) * calls / op.calls for f in fields})


def _surplus(more: Sequence[Op], fewer: Sequence[Op]) -> list[Op]:
    """Return the calls in `more` that `fewer` cannot account for, by the same line or an edited
    one."""
    spare: Counter[tuple[str, str, str]] = Counter()
    for op in fewer:
        spare[place(op)] += int(op.calls)
    left = []
    for op in more:
        matched = min(int(op.calls), spare[place(op)])
        spare[place(op)] -= matched
        left.append(op.calls - matched)
    code_at = {place(op): op.code for op in fewer}
    for gone, count in (+spare).items():
        likeness = {i: _likeness(code_at[gone], op.code) for i, op in enumerate(more) if left[i]}
        for index in sorted(likeness, key=lambda i: -likeness[i]):
            matched = min(count, int(left[index]))
            left[index], count = left[index] - matched, count - matched
    return [_part(op, calls) for op, calls in zip(more, left, strict=True) if calls]


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one.split(), other.split()).quick_ratio()


def does_other_work(baseline: Baseline, run: Run) -> bool:
    """Say whether there is a change that would need a price."""
    return not (baseline.work and run.work) or bool(difference(*alike(baseline.work, run.work)))
