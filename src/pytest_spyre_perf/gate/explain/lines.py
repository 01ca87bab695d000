"""Causes that name the user's line."""

from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from ...model import Cause, Op, Profile, Work
from ...stats.work import place
from ..work.comparison import WorkComparison
from .origins import Origins, Touched
from .steps import step_causes

_MOST = 8
_WORTH_NAMING = 0.03
"""A line that is new comes first if it has this share: what follows it may only be its effect."""


def from_work(compared: WorkComparison, touched: Touched) -> list[Cause]:
    """The changed ops and Python. With what was removed, they add up to the priced change."""
    price, changes, origins = compared.price, compared.changes, Origins(compared, touched)
    if price is None:  # Nothing was timed, so FLOPs and bytes say which is the largest.
        totals = [
            max(sum(getattr(op, f) for op in compared.after.ops), 1) for f in ("flops", "traffic")
        ]
        found = _paired(
            compared, lambda op, _: op.flops / totals[0] + op.traffic / totals[1] + 1e-9 * op.calls
        )
    else:
        found = _paired(compared, lambda op, new: (op.ms + op.gap_ms) / (price.scale if new else 1))
        rest_ms = price.python_ms - sum(op.gap_ms for op in changes.added) / price.scale
        rest_ms += sum(op.gap_ms for op in changes.removed)
        found = _with_python(found, compared, origins, rest_ms)
    found += step_causes(compared)
    gained = sum(cause.change_ms for cause, _ in found if cause.change_ms > 0)
    if not gained:
        return []
    found = [_at_its_origin(cause, op, origins) for cause, op in found]
    by_line: defaultdict[str | None, float] = defaultdict(float)
    for cause, _ in found:
        by_line[cause.source] += max(cause.change_ms, 0)

    def order(each: tuple[Cause, Op]) -> tuple[object, ...]:
        cause, op = each
        is_origin = origins.is_new(op) and by_line[cause.source] >= _WORTH_NAMING * gained
        return cause.change_ms <= 0, not is_origin, -by_line[cause.source], -abs(cause.change_ms)

    causes = [cause for cause, _ in sorted(found, key=order)]
    net = sum(cause.change_ms for cause in causes)
    # A card is priced by its traced kernels, which the ops only share out.
    wanted_ms = compared.call_ms * price.estimate.change if price else compared.predicted_growth_ms
    factor = max(0.0, wanted_ms / (net if net > gained / 2 else gained))
    kept = [c for c in causes if abs(c.change_ms) >= 0.01 * gained][:_MOST]
    return [
        replace(
            c,
            change_ms=c.change_ms * factor,
            share=c.change_ms / gained if c.change_ms > 0 else None,
        )
        for c in kept
    ]


def located(
    cause: Cause, work: Work | None, compared: WorkComparison | None, profile: Profile | None
) -> Cause:
    """A cause from a trace, with the line that it most likely came from."""
    entries = profile.entries if profile and cause.kind == "kernel" else ()
    if lines := next((e.lines for e in entries if e.name == cause.name and e.lines), None):
        # The compiler knows its lines. One whose ops changed leads, and then the costliest.
        ops = sorted(work.ops if work else (), key=lambda op: -op.flops - op.traffic)
        ops = [*(compared.changes.added if compared else ()), *ops]
        source = next((op.source for op in ops if op.source in lines), next(iter(lines)))
        return replace(cause, source=source, code=lines[source] or None)
    if work is None or cause.kind in ("module", "span"):
        return cause
    if cause.kind == "python":
        line = _python_line(work, compared)
    else:
        # A fused or a card's kernel is named after the ops that it does.
        words = f"_{cause.name.removeprefix('aten::').replace(':', '_')}_"

        def does(op: Op) -> bool:
            if op.step in ("kernel", "bundle"):
                return op.name in cause.name
            names = (op.name, *op.inner)
            if cause.name.startswith("aten::"):
                return cause.name in names
            return any(f"_{name.removeprefix('aten::').strip('_')}_" in words for name in names)

        changed = [op for op in compared.changes.added if does(op)] if compared else []
        matching = changed or [op for op in work.ops if does(op)]
        line = max(matching, key=lambda op: (op.ms, op.flops + op.traffic), default=None)
        line = line or _python_line(work, compared)
    return replace(cause, source=line.source or None, code=line.code or None) if line else cause


def _paired(compared: WorkComparison, cost: Callable[[Op, bool], float]) -> list[tuple[Cause, Op]]:
    """One cause for each eager op and line, also where it went and came back in another shape."""
    came, went = defaultdict(list), defaultdict(list)
    added, removed = (
        [op for op in ops if not op.step]
        for ops in (compared.changes.added, compared.changes.removed)
    )
    for op in added:
        came[place(op)].append(op)
    for op in removed:
        edited = (
            key for key, ops in came.items() if key[0] == op.name and ops[0].calls == op.calls
        )
        went[place(op) if place(op) in came else next(edited, place(op))].append(op)
    calls_now: Counter[tuple[str, str, str]] = Counter()
    for op in compared.after.ops:
        calls_now[place(op)] += int(op.calls)
    found = []
    for key in {**came, **went}:
        new, old = (
            max(ops, key=lambda op: op.ms + op.traffic, default=None)
            for ops in (came[key], went[key])
        )
        op = new or old or Op(key[0])
        more = sum(each.calls for each in came[key]) - sum(each.calls for each in went[key])
        change = sum(cost(each, True) for each in came[key]) - sum(
            cost(each, False) for each in went[key]
        )
        calls = (max(0, calls_now[key] - more), calls_now[key])
        inputs = (old.inputs if old else "", new.inputs if new else "")
        if old and new and old.inputs == new.inputs:
            inputs = (old.outputs, new.outputs)
        elif new and not old and calls[0]:
            inputs = (new.inputs, new.inputs)
        cause = Cause(
            op.name, "op", change, None, calls, inputs, op.source or None, op.code or None
        )
        found.append((cause, op))
    return found


def _with_python(
    found: list[tuple[Cause, Op]], compared: WorkComparison, origins: Origins, rest_ms: float
) -> list[tuple[Cause, Op]]:
    """Give the Python that the changed ops do not account for to the line that runs more of it.

    Fewer steps can still take longer, as when a line waits for threads. If that is most of an eager
    call's change, it goes to the line whose time grew the most.
    """
    leads = not compared.after.plan and rest_ms > sum(max(c.change_ms, 0) for c, _ in found)
    line = _python_line(compared.after, compared) if compared.changes.lines or leads else None
    line = line and origins.of_python(line)
    in_ops = sum(abs(cause.change_ms) for cause, _ in found)
    if (
        line is None
        or rest_ms <= 0
        or (line.source in {c.source for c, _ in found} and rest_ms < in_ops)
    ):
        return found
    cause = Cause("python", "python", rest_ms, source=line.source or None, code=line.code or None)
    return [*found, (cause, line)]


def _python_line(work: Work, compared: WorkComparison | None) -> Op | None:
    """The line whose time grew the most; among those that run more, if any does."""
    before: defaultdict[tuple[str, str, str], float] = defaultdict(float)
    for line in compared.before.lines if compared else ():
        before[place(line)] += line.ms
    in_ops: defaultdict[str, float] = defaultdict(float)
    for op in compared.changes.added if compared else ():
        in_ops[op.source] += op.ms
    more = {line.source for line in compared.changes.lines} if compared else set()
    lines = [line for line in work.lines if line.source in more or line.varies] or work.lines
    return max(lines, key=lambda x: x.ms - before[place(x)] - in_ops[x.source], default=None)


def _at_its_origin(cause: Cause, op: Op, origins: Origins) -> tuple[Cause, Op]:
    """An unchanged helper that a new line calls is not where the change is."""
    if cause.kind == "python":
        return cause, op
    line = origins.of_op(op, called_more=bool(cause.calls and cause.calls[1] > cause.calls[0]))
    return replace(cause, source=line.source or None, code=line.code or None), line
