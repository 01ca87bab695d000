"""Plans as text: one call's steps, and how they changed."""

from ..gate.explain.steps import describe
from ..gate.work.comparison import WorkComparison
from ..model import Op, Work
from ..rules.metrics import MIB
from ..text.quantities import format_ms, format_value, printable
from .plan_overview import PREDICTION


def plan_table(work: Work) -> str:
    """Each step with its line. Steps that repeat, as those of equal layers do, share a row."""
    assert work.plan is not None
    lines = []
    for op in work.ops:
        lines.append(f"{_step(op)}   {op.body}".rstrip())
        for part in op.parts or (op,):
            ops = f"   ({' '.join(part.inner)})" if op.parts else ""
            lines.append(f"      {'   '.join(_where(part))}{ops}")
    table = "\n".join(lines)
    graphs = f"{work.plan.graphs} graph{'s' if work.plan.graphs > 1 else ''}"
    caveat = f" {PREDICTION}" if work.plan.spyre else ""
    return f"Plan {work.plan.digest}: one call runs {graphs}.{caveat}\n\n{table}\n"


def plan_diff(compared: WorkComparison) -> str:
    """Under each line, the steps that went and those that came, with the largest change first."""
    old, new = (
        side.plan.digest if side.plan else "no plan" for side in (compared.before, compared.after)
    )
    lines = [f"--- baseline, {old}", f"+++ now, {new}"]
    changes = compared.step_changes
    for change in sorted(changes, key=lambda each: (-each.growth("ms"), -each.growth("traffic"))):
        place = "   ".join(_where(change.line))
        lines.append(f"@@ {place} @@ {change.name}   {describe(change)}")
        lines += [f"- {_step(op)}" for op in change.went] + [f"+ {_step(op)}" for op in change.came]
    if compared.after.plan and compared.after.plan.spyre:
        lines.insert(2, PREDICTION)
    if not changes:
        lines.append("The steps are the same. Only their order, constants or allocations differ.")
    return "\n".join(lines) + "\n"


def _where(op: Op) -> tuple[str, str]:
    return printable(op.source), printable(op.code)


def _step(op: Op) -> str:
    costs = [format_value(op.traffic / MIB, "MB"), format_value(op.flops, "FLOP")]
    costs += [format_ms(op.ms)] if op.ms else []
    costs += [f"predicted {format_ms(op.predicted_ms)}"] if op.predicted_ms else []
    what = f"{op.calls:g} x {op.step or 'eager'} {op.name}"
    if op.step == "bundle":
        return f"{what}   {', '.join(costs[2:])}"
    if op.step == "spyre":
        traits = "   ".join(f"{name} {value}" for name, value in op.traits.items())
        return f"{op.calls:g} x {op.name}   {op.outputs}   {traits}   {', '.join(costs)}"
    return f"{what}   {op.inputs} -> {op.outputs}   {', '.join(costs)}"
