"""This module holds each metric against its reference and its limit, by its rule in the table."""

from ..baselines.figures import value_of
from ..model import Metric
from ..rules.metrics import DEVICE, LEAK, METRICS, PART, WALL, WORK, definition
from ..stats.interval import Observation
from .budget import Budget
from .evidence import Evidence
from .exact import assess_exact
from .figures import compare_figures, describe_change
from .findings import Assessment
from .limits import assess_limit
from .omissions import account_for_absent, account_for_uncounted, unseen
from .predicted import assess_cores, assess_predicted, gates_by_structure
from .priced import assess_work
from .times import assess_time


def assess(evidence: Evidence, budget: Budget) -> Assessment:
    """Compare every metric that exists, and account for each gated one that does not."""
    found = Assessment()
    price_decided = True
    # The price needs the verdict on wall time, and the counts need to know whether it decided.
    for name in (*METRICS, *(PART + pattern for pattern in budget.parts)):
        known, metric = definition(name), None
        if name == DEVICE and not evidence.now.environment.timed:
            metric = assess_predicted(evidence, budget, found)
        elif known.rule in ("sampled", "once"):
            metric = assess_time(name, evidence, budget, found)
        elif known.rule == "priced":
            metric, price_decided = assess_work(evidence, budget, found)
        elif known.rule == "exact":
            stands_in = known.stands_in_for_price and not price_decided
            # Where all traffic is the plan's, `plan_bytes` says the same and gates it.
            stands_in &= name != "traffic" or not _all_traffic_is_planned(evidence)
            stands_in |= gates_by_structure(name, evidence)
            tolerance = budget.tolerances.get(
                name, budget.tolerances.get(WORK) if stands_in else None
            )
            metric = assess_exact(name, tolerance, evidence, budget, found)
            # A stopwatch that is still open may yet settle the price for which a count stands in.
            waits = stands_in and name not in budget.named and found.in_doubt
            found.decided |= metric is not None and metric.verdict == "regressed" and not waits
        elif evidence.runs[0].environment.device != "imported":
            metric = _reported(name, evidence)
        if metric and _is_worth_showing(name, metric, budget):
            found.metrics[name] = metric
    if evidence.runs[0].environment.device == "imported":
        _add_imported(evidence, budget, found)
    account_for_uncounted(evidence, budget, found)
    if not evidence.now.environment.timed:
        assess_cores(evidence, budget, found)
    for name, limit in budget.limits.items():
        if limit is not None and name in found.metrics:
            found.metrics[name] = assess_limit(name, found.metrics[name], limit, evidence, found)
        if limit is not None and (why := unseen(name, found.metrics.get(name), evidence)):
            found.add("error", why)
    budgets = (*budget.limits.items(), *budget.tolerances.items())
    for name in sorted({name for name, value in budgets if value is not None} - {*found.metrics}):
        if name == WORK or evidence.value(name) is None:
            account_for_absent(name, evidence, budget, found)
    return found


def _all_traffic_is_planned(evidence: Evidence) -> bool:
    sides = (evidence.now, evidence.baseline)
    return all(value_of(side, "traffic") == value_of(side, "plan_bytes") for side in sides)


def _reported(name: str, evidence: Evidence) -> Metric | None:
    if (value := evidence.value(name)) is None:
        return None
    before = value_of(evidence.reference_for(name), name)
    change = value / before - 1 if before else None
    return Metric(value, definition(name).unit, "ok", before, change)


def _is_worth_showing(name: str, metric: Metric, budget: Budget) -> bool:
    """An eager test need not be told that it has no graph breaks, no transfers and no leak."""
    known = definition(name)
    optional = known.rule == "reported" or known.field is not None or name == LEAK
    return bool(metric.value or metric.baseline or budget.asks_for(name) or not optional)


def _add_imported(evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """Another tool's own metrics, such as its rates, take the tolerance of wall time."""
    now, tolerance = evidence.runs[0].timings.metrics, budget.tolerances.get(WALL)
    baseline = evidence.reference_for(WALL)
    old = baseline.processes[0].metrics if baseline else {}
    for name in {**now, **old}:
        known = definition(name)
        if known.rule != "reported":
            continue
        if name in now and name in old:
            before, after = (Observation(side[name].value, side[name].error) for side in (old, now))
            metric = compare_figures(
                name, known.unit, before, after, tolerance, evidence.thresholds
            )
            found.metrics[name] = metric
            found.add(metric.verdict, describe_change(name, metric))
        elif name in now:
            found.metrics[name] = Metric(now[name].value, known.unit, "ok", tolerance=tolerance)
        if old and tolerance is not None and (name in now) != (name in old):
            side = "baseline" if name in now else "file"
            found.add("not-compared", f"the {side} has no {name}; record again")
