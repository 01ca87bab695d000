"""This is the rule for figures that need no statistics, such as counts and peak memory."""

from ..baselines.figures import span_of
from ..model import Environment, Metric, Verdict
from ..rules.metrics import COMPILE_CALLS, LEAK, definition
from ..text.quantities import format_value
from .budget import Budget
from .evidence import Evidence
from .figures import describe_change
from .findings import Assessment

_ROUNDING = 1e-4
"""A baseline's figures, apart from its counts, are stored with five digits."""
_NEXT_TO_NOTHING = 1e-9


def assess_exact(
    name: str, tolerance: float | None, evidence: Evidence, budget: Budget, found: Assessment
) -> Metric | None:
    """A figure that varies regresses only by more than it varies. An absent one gives None."""
    known, reference = definition(name), evidence.reference_for(name)
    now, before = span_of(evidence.now, name), span_of(reference, name)
    if now is None:
        return None
    least, most = now
    if before is None:
        # A baseline from before leaks were measured cannot say whether this one is new.
        must_compare = budget.asks_for(name) or (name == LEAK and most >= known.least_growth)
        if reference and tolerance is not None and must_compare:
            found.add("not-compared", f"the baseline has no {known.word}; record again")
            return Metric(most, known.unit, "not-compared", tolerance=tolerance)
        return Metric(most, known.unit, "ok", tolerance=None if reference else tolerance)
    was_least, was = before
    counted = bool(evidence.work and name in evidence.work.counts) or known.unit == "count"
    rounding = (_NEXT_TO_NOTHING if counted else _ROUNDING) * was
    slack = max(most - least, was - was_least) + rounding
    floor = 0.0 if name in budget.named else known.least_growth
    compared = evidence.compared_work
    # After an upgrade the libraries' own Python differs, which says nothing about the code.
    comparable = name != "python_calls" or (compared is not None and compared.same_python)
    if name == COMPILE_CALLS and reference and tolerance is not None:
        old, new = (_python(side.environment) for side in (reference, evidence.now))
        if old != new:
            comparable = False
            why = f"Python {new} counts calls differently from the baseline's {old}"
            found.add("not-compared", f"{why}; record again, or use that Python", "outside CI")
    verdict: Verdict = "ok"
    if tolerance is not None and comparable:
        if least > was * (1 + tolerance) + slack and least - was >= floor:
            verdict = "regressed"
        elif most * (1 + tolerance) + slack < was_least and was_least - most >= floor:
            # A plan that moves fewer bytes can still be slower, so that alone is no gain.
            unpriced = known.stands_in_for_price and name not in budget.named
            verdict = "ok" if unpriced and compared and compared.plan_changed else "improved"
    change = 0.0 if abs(most - was) <= rounding else round(most / was - 1, 9) if was else None
    metric = Metric(most, known.unit, verdict, was, change, tolerance=tolerance)
    reason = describe_change(known.word, metric)
    if name == LEAK and not was:
        reason = f"it has a new leak of {format_value(most, known.unit)} a call"
    found.add(verdict, reason)
    return metric


def _python(environment: Environment) -> str:
    return environment.shown.get("python", "").rpartition(".")[0]
