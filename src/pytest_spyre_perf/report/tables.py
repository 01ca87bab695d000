"""The text files that are attached to a result: its ops, its work, its plan and its compile."""

from collections import defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from ..gate.explain.steps import describe
from ..gate.work.comparison import WorkComparison
from ..model import Compilation, Op, Profile, Work
from ..rules.metrics import MIB
from ..text.quantities import format_ms, format_value, plural, printable
from .notes import PREDICTION


def op_table(profile: Profile) -> str:
    """List every entry of a profile, costliest first."""
    headers = ["kind", "name", "calls", "self ms", "total ms", "device ms", "PT %"]
    entries = sorted(profile.entries, key=lambda e: (e.kind in ("module", "span"), -e.self_ms))
    rows = []
    for e in entries:
        times = (e.self_ms, e.total_ms, e.device_ms)
        rows.append((e.kind, printable(e.name), e.calls, *times, e.pt_util, e.inputs, e.source))
    formats = ("", "", "g", ".4f", ".4f", ".4f", ".0f")
    table = tabulate(rows, (*headers, "inputs", "source"), floatfmt=formats)
    return f"Per call, over {profile.calls} traced calls, with the profiler on.\n\n{table}\n"


def work_table(work: Work) -> str:
    """List every op that one call makes, by line."""
    rows = []
    for op in work.ops:
        source, code = _where(op)
        rows.append((source, op.name, op.calls, op.flops, op.traffic, op.inputs, code))
    headers = ("line", "op", "calls", "FLOPs", "bytes", "inputs", "code")
    return f"The work of one call.\n\n{tabulate(rows, headers, floatfmt='.0f')}\n"


def leak_table(lines: Sequence[Op]) -> str:
    """List each line whose memory is never freed, largest first."""
    rows = [(format_value(op.allocated / MIB, "MB"), *_where(op)) for op in lines]
    table = tabulate(rows, ("kept", "line", "code"), disable_numparse=True)
    return f"The memory that each call keeps, by the line that allocated it.\n\n{table}\n"


def stage_table(now: Compilation, before: Compilation | None) -> str:
    """List the seconds in each stage of Dynamo and Inductor, and each pass of Spyre's compiler."""

    def seconds(side: Compilation) -> dict[str, float]:
        return side.stages_s | {f"pass {name}": s for name, s in side.passes_s.items()}

    old = seconds(before) if before and not before.cached else {}
    rows = [(stage, s, old.get(stage)) for stage, s in seconds(now).items()]
    table = tabulate(rows, ("stage", "seconds", "baseline"), floatfmt=".3f")
    return f"Compiling took {now.seconds:.2f} s. Stages nest, so they do not add up.\n\n{table}\n"


def plan_table(work: Work) -> str:
    """List each step with its line. Steps that repeat, as those of equal layers do, share a row."""
    assert work.plan is not None
    lines = []
    for op in work.ops:
        lines.append(f"{_step(op)}   {op.body}".rstrip())
        for part in op.parts or (op,):
            ops = f"   ({' '.join(part.inner)})" if op.parts else ""
            lines.append(f"      {'   '.join(_where(part))}{ops}")
    table = "\n".join(lines)
    graphs = plural(work.plan.graphs, "graph")
    caveat = f" {PREDICTION}" if work.plan.spyre else ""
    return f"Plan {work.plan.digest}: one call runs {graphs}.{caveat}\n\n{table}\n"


def plan_diff(compared: WorkComparison) -> str:
    """List the steps that went and came under each line of code, with the largest change first."""
    old, new = (
        side.plan.digest if side.plan else "no plan" for side in (compared.before, compared.after)
    )
    lines = [f"--- baseline, {old}", f"+++ now, {new}"]
    changes, by_place = compared.step_changes, defaultdict(list)
    for change in sorted(changes, key=lambda each: (-each.growth("ms"), -each.growth("traffic"))):
        by_place["   ".join(_where(change.line))].append(change)
    for place, own in by_place.items():
        for change in own:
            heading = place if change is own[0] else "the same line"
            lines.append(f"@@ {heading} @@ {change.name}   {describe(change)}")
            lines += [f"- {_step(op)}" for op in change.went]
            lines += [f"+ {_step(op)}" for op in change.came]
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
