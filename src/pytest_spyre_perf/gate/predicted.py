"""This is the rule for device time that Spyre's compiler predicted, in a run that has no card."""

from ..model import Baseline, Metric, SpyrePlan, Verdict
from ..rules.metrics import DEVICE
from .budget import Budget
from .evidence import Evidence
from .figures import describe_change
from .findings import Assessment

_ROUNDING = 1e-4
"""A baseline stores a time with five digits."""


def spyre_plan(side: Baseline | None) -> SpyrePlan | None:
    """Return what is particular to Spyre in one side's plan."""
    return side.work.plan.spyre if side and side.work and side.work.plan else None


def assess_predicted(evidence: Evidence, budget: Budget, found: Assessment) -> Metric | None:
    """Two predictions compare only where the plan differs and the cost model is the same."""
    now, before = spyre_plan(evidence.now), spyre_plan(evidence.baseline)
    if now is None:
        return None
    if now.predicted_ms is None:
        why = "could not price every op" if now.cost_model else "has no cost model"
        found.notes.append(f"this compiler {why}, so bytes, kernels and restickifies decide")
        return None
    tolerance, compared = budget.tolerances.get(DEVICE), evidence.compared_work
    if not (compared and before and before.predicted_ms):
        tolerance = None if evidence.baseline else tolerance
        return Metric(now.predicted_ms, "ms", "ok", tolerance=tolerance, source="predicted")
    change = now.predicted_ms / before.predicted_ms - 1
    change = 0.0 if abs(change) < _ROUNDING else change
    if not compared.predictions_compare and (change or compared.plan_changed):
        decides = "plan_bytes decides" if compared.plan_changed else "an equal plan cannot regress"
        found.notes.append(f"the compiler's cost model changed, so {decides}")
        tolerance = None
    verdict: Verdict = "ok"
    if tolerance is not None and change > tolerance:
        verdict = "regressed"
    elif tolerance is not None and (1 + change) * (1 + tolerance) < 1:
        verdict = "improved"
    metric = Metric(
        now.predicted_ms,
        "ms",
        verdict,
        before.predicted_ms,
        change,
        None,
        tolerance,
        source="predicted",
    )
    found.add(verdict, describe_change("predicted device time", metric))
    return metric


def gates_by_structure(name: str, evidence: Evidence) -> bool:
    """Say whether a count takes the run's tolerance because no prediction accounts for it.

    The cost model charges nothing for a launch, or for a restickify inside LX, so those would
    otherwise pass. More restickifies are accepted where they make the predicted time shorter.
    """
    if spyre_plan(evidence.now) is None or "stopwatch" in evidence.now.environment.instruments:
        return False
    compared = evidence.compared_work
    pays_off = compared is not None and compared.predicted_growth_ms < 0
    return name == "kernels" or (name == "relayouts" and not pays_off)
