"""This is the rule for device time that Spyre's compiler predicted, in a run that has no card."""

import math
import re

from ..model import Baseline, Metric, Op, SpyrePlan, Verdict, Work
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
    if spyre_plan(evidence.now) is None or evidence.now.environment.timed:
        return False
    compared = evidence.compared_work
    pays_off = compared is not None and compared.predicted_growth_ms < 0
    return name == "kernels" or (name == "relayouts" and not pays_off)


def assess_cores(evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """Doubt a plan that uses fewer cores, unless its predicted time has already decided.

    Where HBM is the bottleneck the cost model predicts the same time on any number of cores, but
    cards have run such plans slower.
    """
    compared, tolerance = evidence.compared_work, budget.tolerances.get(DEVICE)
    if not compared or tolerance is None or compared.predicted_growth_ms < 0:
        return
    before, after = _mean_cores(compared.before), _mean_cores(compared.after)
    decided = DEVICE in found.metrics and found.metrics[DEVICE].verdict == "regressed"
    if before > after * (1 + tolerance) > 0 and not decided:
        found.add(
            "suspect",
            f"its ops run on {after:.3g} cores on average, and ran on {before:.3g}, which the "
            "compiler's estimate does not reflect; time this test on a card",
        )


def cores(op: Op) -> int:
    """Return the number of cores among which Spyre's compiler divided an op."""
    return _product(op.traits.get("split", ""))


def _mean_cores(work: Work) -> float:
    """Return the elements of all Spyre's ops over the elements that one core works through."""
    ops = [op for op in work.ops if op.step == "spyre" and op.traits]
    sizes = [op.calls * _product(op.outputs.partition("[")[2]) for op in ops]
    on_one_core = sum(size / cores(op) for size, op in zip(sizes, ops, strict=True))
    return sum(sizes) / on_one_core if on_one_core else 0.0


def _product(numbers: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", numbers)))
