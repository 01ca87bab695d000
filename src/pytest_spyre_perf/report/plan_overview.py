"""What happened to the plans of a whole suite."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..model import Result
from ..rules.metrics import COMPILE_CALLS, DEVICE, WORK
from ..text.labels import labelled
from ..text.quantities import format_change, format_value
from . import notes

_TOTALLED = (DEVICE, WORK, "plan_bytes", "flops", "kernels", "relayouts", COMPILE_CALLS)
_MOST_MOVERS = _MOST_CHANGES = 5


def plan_overview(results: Sequence[Result], *, verbose: bool = True) -> list[str]:
    """Count the plans that moved and total their figures, then tell each change once.

    Unless `verbose`, only the first total is given, and a lone failure speaks for itself.
    """
    planned = [result for result in results if result.plan or result.plan_change]
    changed = [(result, result.plan_change) for result in planned if result.plan_change]
    compared = [r for r in planned if r.plan_change or _has_a_baseline(r)]
    caveat = [notes.PREDICTION] if notes.has_prediction(results) else []
    if not compared:
        return caveat
    directions = Counter(change.direction for _, change in changed)
    counts = [f"{len(compared) - len(changed)} the same"]
    counts += [f"{directions['better']} better", f"{directions['worse']} worse"]
    if directions["neither"]:
        counts.append(f"{directions['neither']} changed at the same cost")
    if len(planned) > len(compared):
        counts.append(f"{len(planned) - len(compared)} not compared")
    totals = list(_totals(compared))[: None if verbose else 1]
    in_all = f"; {', '.join(totals)} in all" if totals and len(compared) > 1 else ""
    lines = [f"plans: {', '.join(counts)}{in_all}"]
    if not verbose and len(changed) == 1 and changed[0][0].failed:
        return lines + caveat
    movers = sorted((each for each in changed if each[1].size), key=lambda each: -abs(each[1].size))
    if len(movers) > 1:
        moved = (f"{_name(r)} {c.measure} {format_change(c.size)}" for r, c in movers)
        lines.append(f"largest movers: {', '.join(list(moved)[:_MOST_MOVERS])}")
    sharing = Counter(change.summary for _, change in changed)
    changed.sort(key=lambda each: -sharing[each[1].summary])
    told = notes.grouped((_name(result), change.summary) for result, change in changed)
    lines += [f"plan of {name}{more}: {summary}" for name, more, summary in told][:_MOST_CHANGES]
    if len(sharing) > _MOST_CHANGES:
        lines.append(f"and {len(sharing) - _MOST_CHANGES} other changes; see each plan.diff")
    return lines + caveat


def _has_a_baseline(result: Result) -> bool:
    return "kernels" in result.metrics and result.metrics["kernels"].baseline is not None


def _totals(results: Sequence[Result]) -> Iterator[str]:
    for name in _TOTALLED:
        metrics = [m for r in results if (m := r.metrics.get(name)) and m.baseline is not None]
        if name == DEVICE:  # The estimates of two different cost models cannot be added up.
            metrics = [m for m in metrics if m.source == "predicted" and m.tolerance is not None]
            name = "predicted time"
        now, was = sum(m.value for m in metrics), sum(m.baseline or 0 for m in metrics)
        if was and abs(now / was - 1) >= 0.0005:
            yield f"{name} {format_change(now / was - 1)}"
        elif now and not was:
            yield f"{name} +{format_value(now, metrics[0].unit)}"


def _name(result: Result) -> str:
    return labelled(result.test.partition("::")[2] or result.test, result.name)
