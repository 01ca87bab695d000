"""This module turns changes in a plan, and in the cost of compiling it, into causes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ...model import Cause, CompileCost, Metric, Op, PlanChange
from ...rules.metrics import DEVICE, MIB, WORK
from ...text.quantities import format_value
from ..predicted import cores
from ..work.comparison import WorkComparison
from ..work.plan_difference import StepChange

_MOST_NAMES = 4
_MOST_FUNCTIONS = 2
_COUNTS = ("plan_bytes", "flops", "kernels")
"""Without a price, the first of these that moved says whether a plan is better or worse."""
_NEGLIGIBLE = 0.001


def step_causes(compared: WorkComparison) -> Iterator[tuple[Cause, Op]]:
    """Yield each changed step with the part to blame. With no price, it costs its share of the
    counts."""
    price, ops = compared.price, compared.after.ops
    totals = {f: max(1.0, sum(getattr(op, f) for op in ops)) for f in ("flops", "traffic")}
    for change in compared.step_changes:
        if change.step.step in ("spyre", "bundle"):
            cost = _spyre_cost(change, compared, totals["traffic"])
        elif price:
            cost = sum(op.ms for op in change.came) / price.scale - sum(op.ms for op in change.went)
        else:
            cost = sum(change.growth(field) / total for field, total in totals.items())
            cost += 1e-9 * max(1, change.growth("calls"))
        line, name = change.line, change.name
        source, code = line.source or None, line.code or None
        yield Cause(name, "step", cost, source=source, code=code, detail=describe(change)), line


def _spyre_cost(change: StepChange, compared: WorkComparison, all_traffic: float) -> float:
    """Return a change's weight among the others, since the cost model prices only whole bundles.

    It is the share of the traffic that an op adds, and the share that it has times the share of
    its cores that it lost. Each further launch counts as a share of all the launches.
    """
    if change.step.step == "bundle":
        launches = sum(op.calls for op in compared.after.ops if op.step == "bundle")
        return change.growth("calls") / max(1, launches)
    old, new = (max(map(cores, side), default=0) for side in (change.went, change.came))
    lost = 1 - new / old if old > new > 0 else _NEGLIGIBLE
    return (change.growth("traffic") + lost * max(1, change.step.traffic)) / all_traffic


def _decisions(change: StepChange) -> list[str]:
    """Return words such as `output LX -> HBM`. A step that only came or went shows where its
    data is."""
    if change.sign != "~":
        traits = change.step.traits
        return [change.step.outputs, f"{traits.get('input', 'none')} -> {traits.get('output')}"]
    said = []
    for trait in change.step.traits:
        old, new = ({op.traits.get(trait, "") for op in ops} for ops in (change.went, change.came))
        if old != new:
            sides = (" or ".join(sorted(side)) for side in (old - new or old, new - old or new))
            said.append(f"{trait} {' -> '.join(sides)}")
    if more := round(change.growth("calls")):
        said.append(f"{more:+} of them")
    old, new = ({op.outputs for op in ops} for ops in (change.went, change.came))
    return said or ["another layout" if old == new else f"{min(old)} -> {min(new)}"]


def describe(change: StepChange) -> str:
    """Return words such as `+clone, +2 relayouts, +4.00 MB`."""
    moved = change.growth("traffic")
    traffic = ("+" if moved > 0 else "-") + format_value(abs(moved) / MIB, "MB") if moved else ""
    if change.step.step == "bundle":
        return f"{change.growth('calls'):+.0f} launches, as the ops are bundled differently"
    if change.step.step == "spyre":
        return ", ".join(filter(None, (*_decisions(change), traffic)))
    said = [_op_names(change)] if change.sign == "~" else [change.step.outputs]
    old, new = (_dtypes(steps) for steps in (change.went, change.came))
    if old and new and old != new:
        said.append(f"{old} -> {new}")
    for field, word in (("calls", "launch"), ("relayouts", "relayout")):
        if count := round(change.growth(field)):
            plural = "" if abs(count) == 1 else "es" if word == "launch" else "s"
            said.append(f"{count:+} {word}{plural}")
    return ", ".join(filter(None, (*said, traffic))) or "other code for the same ops"


def plan_change(compared: WorkComparison, metrics: Mapping[str, Metric]) -> PlanChange:
    """The price says which way it went where that is clear, and otherwise the counts do."""
    changes = compared.step_changes
    came = {name for change in changes for _, name in change.new_ops}
    went = {name for change in changes for _, name in change.lost_ops}
    summary = _listed(came - went, went - came)
    summary = ", ".join(filter(None, (_commonest_decision(changes), summary)))
    if not summary:
        launches = sum(change.growth("calls") for change in changes)
        summary = "other code for the same ops" if changes else "the same steps at the same cost"
        summary = f"{'more' if launches > 0 else 'fewer'} kernels" if launches else summary
    work, device = metrics.get(WORK), metrics.get(DEVICE)
    if compared.predictions_compare and device and device.source == "predicted" and device.change:
        measure, size = "predicted time", device.change
    elif (
        work
        and work.interval
        and (work.interval[0] > 0 or work.interval[1] < 0 or work.verdict != "ok")
    ):
        measure, size = WORK, work.change or 0.0
    else:
        sizes = ((name, metrics[name].change or 0.0) for name in _COUNTS if name in metrics)
        measure, size = next((each for each in sizes if abs(each[1]) > _NEGLIGIBLE), (WORK, 0.0))
    return PlanChange(
        "worse" if size > 0 else "better" if size else "neither", size, measure, summary
    )


def _commonest_decision(changes: Iterable[StepChange]) -> str:
    replaced = [each for each in changes if each.step.step == "spyre" and each.sign == "~"]
    said = Counter(each for change in replaced for each in _decisions(change))
    return said.most_common(1)[0][0] if said else ""


def compiler_causes(before: CompileCost, after: CompileCost) -> list[Cause]:
    """Return the functions that hold most of the growth, and of whose calls the most are new.

    Its callers hold the growth too, but among much else. So do the helpers that it calls.
    """
    total = after.calls - before.calls
    growth = {
        name: calls - before.functions.get(name, 0) for name, calls in after.functions.items()
    }
    largest = min(total, max(growth.values(), default=0))
    new_share = {
        name: grew / after.functions[name]
        for name, grew in growth.items()
        if grew >= largest / 2 > 0 and not name.endswith(">")
    }
    best = max(new_share.values(), default=0.0)

    def blame(name: str) -> tuple[object, ...]:
        in_torch = bool(re.match(r"(?:.*/)?(?:torch|sympy)/", name))
        return new_share[name] >= 0.8 * best, not in_torch, round(new_share[name], 1), growth[name]

    causes = []
    for name in sorted(new_share, key=blame, reverse=True)[:_MOST_FUNCTIONS]:
        file, _, function = name.rpartition(":")
        source = f"{file}:{after.lines[name]}" if name in after.lines else file
        share = min(1.0, growth[name] / total)
        detail = f"+{growth[name]:,} calls while compiling"
        causes.append(Cause(function, "compiler", 0.0, share, source=source, detail=detail))
    return causes


def _op_names(change: StepChange) -> str:
    net: Counter[str] = Counter()
    for (_, name), count in change.new_ops.items():
        net[name] += count
    for (_, name), count in change.lost_ops.items():
        net[name] -= count
    return _listed(+net, -net)


def _listed(came: Iterable[str], went: Iterable[str]) -> str:
    names = [*(f"+{name}" for name in sorted(came)), *(f"-{name}" for name in sorted(went))]
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return " ".join(names[:_MOST_NAMES]) + more


def _dtypes(steps: Iterable[Op]) -> str:
    found = {each for op in steps for each in re.findall(r"(\w+)\[", f"{op.inputs} {op.outputs}")}
    return " ".join(sorted(found))
