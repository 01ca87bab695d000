"""What happened to the plans of a whole suite."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..model import Result
from ..rules.metrics import COMPILE_CALLS, DEVICE, WORK
from ..text.quantities import format_change, format_value

PREDICTION = "A predicted time is the estimate of Spyre's compiler, and no measurement."
_TOTALLED = (DEVICE, WORK, "plan_bytes", "flops", "kernels", "relayouts", COMPILE_CALLS)
_MOST_MOVERS = _MOST_CHANGES = 5


def plan_overview(results: Sequence[Result]) -> list[str]:
    """How many plans moved, the totals, the largest movers, and each change once."""
    planned = [result for result in results if result.plan or result.plan_change]
    changed = [(result, result.plan_change) for result in planned if result.plan_change]
    compared = [r for r in planned if r.plan_change or _has_a_baseline(r)]
    predicted = any(m.source == "predicted" for r in results for m in r.metrics.values())
    caveat = [PREDICTION] if predicted else []
    if not compared:
        return caveat
    directions = [change.direction for _, change in changed]
    counts = [f"{len(compared) - len(changed)} the same"]
    counts += [f"{directions.count(each)} {each}" for each in ("better", "worse")]
    if neither := directions.count("neither"):
        counts.append(f"{neither} changed but neither")
    if len(planned) > len(compared):
        counts.append(f"{len(planned) - len(compared)} not compared")
    lines = [f"plans: {', '.join(counts)}"]
    if totals := ", ".join(_totals(compared)):
        lines.append(f"in all: {totals}")
    movers = sorted((each for each in changed if each[1].size), key=lambda each: -abs(each[1].size))
    if len(compared) > 1 and movers:
        moved = (
            f"{_name(r)} {c.measure} {format_change(c.size)}" for r, c in movers[:_MOST_MOVERS]
        )
        lines.append(f"largest movers: {', '.join(moved)}")
    sharing = defaultdict(list)
    for result, change in changed:
        sharing[change.summary].append(_name(result))
    commonest = sorted(sharing.items(), key=lambda each: -len(each[1]))
    for summary, names in commonest[:_MOST_CHANGES]:
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines.append(f"plan of {names[0]}{more}: {summary}")
    if len(commonest) > _MOST_CHANGES:
        lines.append(f"and {len(commonest) - _MOST_CHANGES} other changes; see each plan.diff")
    return lines + caveat


def _has_a_baseline(result: Result) -> bool:
    return "kernels" in result.metrics and result.metrics["kernels"].baseline is not None


def _totals(results: Sequence[Result]) -> Iterator[str]:
    for name in _TOTALLED:
        metrics = [m for r in results if (m := r.metrics.get(name)) and m.baseline is not None]
        if name == DEVICE:  # What two different cost models said does not add up.
            metrics = [m for m in metrics if m.source == "predicted" and m.tolerance is not None]
            name = "predicted time"
        now, was = sum(m.value for m in metrics), sum(m.baseline or 0 for m in metrics)
        if was and abs(now / was - 1) >= 0.0005:
            yield f"{name} {format_change(now / was - 1)}"
        elif now and not was:
            yield f"{name} +{format_value(now, metrics[0].unit)}"


def _name(result: Result) -> str:
    test = result.test.partition("::")[2] or result.test
    return test if result.name is None else f"{test} ({result.name})"
