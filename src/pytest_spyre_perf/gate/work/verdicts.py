"""Holding the counts and the priced change against their tolerances."""

from collections.abc import Iterator

from ...model import Metric, Verdict, Work
from ...rules.metrics import COUNTS, METRICS, WORK
from ...stats.interval import Estimate
from ...stats.verdict import decide
from ...text.quantities import format_change, format_value
from ..budget import Budget
from .comparison import Comparison

_NEXT_TO_NOTHING = 1e-9
_MOSTLY = 0.5


def counts(work: Work, compared: Comparison | None, budget: Budget) -> Iterator[tuple[str, Metric]]:
    """Each count. One that varies regresses only by more than it varies."""
    for name in (name for name in COUNTS if name in work.counts):
        (least, most), unit = work.counts[name], METRICS[name].unit
        tolerance = budget.tolerances.get(name)
        if compared is None or name not in compared.before.counts:
            yield name, Metric(most, unit, "ok", tolerance=None if compared else tolerance)
            continue
        was_least, was = compared.before.counts[name]
        slack = max(most - least, was - was_least) + _NEXT_TO_NOTHING * was
        verdict: Verdict = "ok"
        if tolerance is not None and (name != "python_calls" or compared.same_python):
            if least > was * (1 + tolerance) + slack:
                verdict = "regressed"
            elif most * (1 + tolerance) + slack < was_least:
                verdict = "improved"
        # The baseline's figures are rounded when they are stored.
        change = round(most / was - 1, 9) if was else None if most else 0.0
        yield name, Metric(most, unit, verdict, was, change, tolerance=tolerance)


def priced(compared: Comparison, budget: Budget, wall: Metric | None) -> Metric | None:
    """None where the work changed and has no price."""
    if compared.price is None or compared.changes.varying_share > _MOSTLY:
        return None
    estimate, tolerance = compared.price.estimate, budget.tolerances.get(WORK)
    verdict = "ok" if tolerance is None else _verdict(estimate, tolerance, wall)
    was, interval = compared.call_ms, (estimate.low, estimate.high)
    now = was * (1 + estimate.change)
    return Metric(now, "ms", verdict, was, estimate.change, interval, tolerance)


def _verdict(estimate: Estimate, tolerance: float, wall: Metric | None) -> Verdict:
    verdict = decide(estimate, tolerance)
    if verdict == "ok" or wall is None or wall.interval is None:
        return verdict
    # A gain is the stopwatch's to confirm, and so is a price that is open at its own tolerance.
    vouched = wall.verdict in ("ok", "improved") and (wall.tolerance or 1e9) <= tolerance
    if verdict == "improved" or (verdict == "inconclusive" and vouched):
        return "ok"
    return "ok" if wall.interval[1] < tolerance else verdict


def describe(name: str, metric: Metric) -> str:
    """The reason for a verdict other than `ok`."""
    allowed = f"allowed +{(metric.tolerance or 0) * 100:g}%"
    change = "new" if metric.change is None else format_change(metric.change)
    if metric.interval is None:
        now, was = (
            format_value(value or 0, metric.unit) for value in (metric.value, metric.baseline)
        )
        return f"{METRICS[name].word} {now}, was {was} ({change}; {allowed})"
    low, high = map(format_change, metric.interval)
    text = f"work {change} (interval {low} to {high}; {allowed})"
    return text + ", and the ops changed too much to price exactly" * (
        metric.verdict == "inconclusive"
    )


def remarks(work: Work, compared: Comparison | None, metric: Metric | None) -> Iterator[str]:
    """What the counts cannot say, and growth that fails nothing."""
    if work.unknown:
        yield f"FLOPs leave out {', '.join(work.unknown[:5])}, for which there is no formula"
    sides = [work, *([compared.before] if compared else [])]
    varying = [name for name in COUNTS if any(len({*w.counts.get(name, ())}) > 1 for w in sides)]
    if varying:
        yield (
            f"{', '.join(varying)} var{'y' if len(varying) > 1 else 'ies'} between calls or "
            "processes, so only growth beyond that counts; seed the inputs to gate exactly"
        )
    if compared is None or not compared.changes:
        return
    if metric and metric.verdict == "ok" and compared.changes.added and (metric.change or 0) > 0:
        top = max(compared.changes.added, key=lambda op: op.ms)
        before, after = (side.counts.get("ops", (0, 0))[1] for side in (compared.before, work))
        yield (
            f"work grew by {format_change(metric.change or 0)}: {after:.0f} ops, was {before:.0f}; "
            f"most by {top.name} at {top.source}: {top.code}"
        )
