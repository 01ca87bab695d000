"""This is the rule for the priced change in the work."""

from collections.abc import Iterator

from ..model import Metric, Verdict, Work
from ..rules.metrics import COUNTS, DEVICE, WALL, WORK
from ..stats.interval import Estimate
from ..stats.verdict import decide
from ..text.quantities import format_change
from .budget import Budget
from .evidence import Evidence
from .findings import Assessment
from .times import more_runs
from .work.comparison import WorkComparison


def assess_work(
    evidence: Evidence, budget: Budget, found: Assessment
) -> tuple[Metric | None, bool]:
    """Return the priced change, if any, and whether it decided. If it did not, the counts do."""
    compared, tolerance = evidence.compared_work, budget.tolerances.get(WORK)
    if evidence.live and (live := evidence.live.compared_work) and live.price and live.changes:
        compared = live  # Both sides were then timed on the machine as it is now.
    if evidence.work:
        found.notes += _remarks(evidence.work, compared)
    if compared and compared.back_end_input_changed and not compared.plan_changed:
        found.notes.append(
            "its plan is the same, but IBM's tools are given other code for it; only a card can "
            "tell what that costs"
        )
    if compared is None or compared.price is None:
        if compared and compared.plan_changed and DEVICE not in found.metrics:
            found.notes.append(
                "its plan changed and has no price, so the counts decide; time it to be sure"
            )
        return None, compared is None and evidence.runs[0].environment.device != "meta"
    estimate, wall = compared.price.estimate, found.metrics.get(WALL)
    verdict = "ok" if tolerance is None else _verdict(estimate, tolerance, wall)
    was = wall.baseline if wall and wall.baseline else compared.call_ms
    interval = (estimate.low, estimate.high)
    metric = Metric(
        was * (1 + estimate.change), "ms", verdict, was, estimate.change, interval, tolerance
    )
    found.add(verdict, _describe(metric, evidence))
    # Changed ops are exact, so no other process is needed to confirm them.
    found.decided |= verdict == "regressed" and compared.changes.ops_changed
    # Other processes time the ops again, and their stopwatch may vouch for the call.
    found.in_doubt |= verdict in ("suspect", "regressed") and len(evidence.runs) == 1
    if verdict == "ok" and compared.changes.added and estimate.change > 0:
        top = max(compared.changes.added, key=lambda op: op.ms)
        before, after = (w.counts.get("ops", (0, 0))[1] for w in (compared.before, compared.after))
        found.notes.append(
            f"work grew by {format_change(estimate.change)}: {after:.0f} ops, was {before:.0f}; "
            f"most by {top.name} at {top.source}: {top.code}"
        )
    return metric, verdict not in ("suspect", "inconclusive")


def _verdict(estimate: Estimate, tolerance: float, wall: Metric | None) -> Verdict:
    verdict = decide(estimate, tolerance)
    if verdict == "ok" or wall is None or wall.interval is None:
        return verdict
    # A gain is the stopwatch's to confirm, and so is a price that is open at its own tolerance.
    vouched = wall.verdict in ("ok", "improved") and (wall.tolerance or 1e9) <= tolerance
    if verdict == "improved" or (verdict != "regressed" and vouched):
        return "ok"
    return "ok" if wall.interval[1] < tolerance else verdict


def _describe(metric: Metric, evidence: Evidence) -> str:
    low, high = map(format_change, metric.interval or (0, 0))
    allowed = f"allowed +{(metric.tolerance or 0) * 100:g}%"
    text = f"work {format_change(metric.change or 0)} (interval {low} to {high}; {allowed})"
    if metric.verdict in ("suspect", "inconclusive"):
        remedy = "time it, with no --spyre-work-only"
        if evidence.now.environment.timed:
            remedy = more_runs(evidence)
        return f"{text}, but too little of the call stayed the same to be sure; {remedy}"
    return text


def _remarks(work: Work, compared: WorkComparison | None) -> Iterator[str]:
    """Yield a note on each thing that the counts cannot say."""
    if work.unknown:
        yield f"FLOPs leave out {', '.join(work.unknown[:5])}, for which there is no formula"
    sides = [work, *([compared.before] if compared else [])]
    varying = [name for name in COUNTS if any(len({*w.counts.get(name, ())}) > 1 for w in sides)]
    if varying:
        yield (
            f"{', '.join(varying)} var{'y' if len(varying) > 1 else 'ies'} between calls or "
            "processes, so only growth beyond that counts; seed the inputs to gate exactly"
        )
