"""Budgets on what was not measured, or only in part. None of them may pass in silence."""

from ..model import Metric
from ..rules.metrics import DEVICE, PART, TIMES, TOKEN_TIMES, WALL, WORK, definition
from ..traces.parts import no_match
from .budget import Budget
from .evidence import Evidence
from .findings import Assessment


def unseen(name: str, metric: Metric | None, evidence: Evidence) -> str | None:
    """A limit does not pass on part of a call. Times and kernels are seen wherever they run."""
    run = evidence.runs[0]
    on_host = name.startswith(PART) and run.device_source != "traced"
    partial = definition(name).counted or name == "memory" or on_host
    if not (run.elsewhere and partial) or (metric and metric.verdict == "over-budget"):
        return None
    return (
        f"{evidence.word(name)} cannot be measured, because part of the call runs "
        f"{run.elsewhere}; measure that part by itself, or drop the limit"
    )


def account_for_absent(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """A gated metric that does not exist is either out of place here, or lost."""
    run, profile, word = evidence.runs[0], evidence.profile, evidence.word(name)
    has_limit = budget.limits.get(name) is not None
    expected = evidence.baseline and evidence.series(evidence.baseline.processes, name)
    untraced = (
        "the call is too large to trace" if run.too_large else "the traced pass gave no trace"
    )
    loss = profile.loss if profile else untraced
    if name == WORK or definition(name).counted:
        _work_absent(name, evidence, budget, found)
    elif name in TOKEN_TIMES and run.live and not run.environment.work_only:
        if has_limit or expected or budget.tolerances.get(name) != budget.tolerances.get(WALL):
            remedy = (
                "call spyre_profile.token() after each, or pass streamer=spyre_profile.streamer"
            )
            few = "no token" if name == TOKEN_TIMES[0] else "fewer than two tokens"
            found.findings.append(("error", f"there is no {word}: a call marks {few}; {remedy}"))
    elif run.environment.work_only:
        if has_limit or budget.tolerances.get(name) != budget.tolerances.get(WALL):
            found.notes.append(f"the {name} budget is not applicable where only work is gated")
    elif run.environment.device == "imported":
        if has_limit or expected:
            found.findings.append(("not-compared", f"there is no {word} to check in the file"))
    elif run.too_large and run.device_source and name == DEVICE and not has_limit:
        found.notes.append("device time was not gated, as the call is too large to trace")
    elif name == "throughput":
        found.findings.append(("error", "min_throughput needs a count; pass items= to measure()"))
    elif name.startswith(PART) and profile and not (loss and run.device_source == "traced"):
        if 0 not in (budget.limits.get(name), budget.tolerances.get(name)):  # 0 keeps it out.
            found.findings.append(("error", no_match(profile, name.removeprefix(PART))))
    elif name in ("device", "kernels") and run.environment.device == "cpu":
        if has_limit or budget.tolerances.get(name) != budget.tolerances.get(WALL):
            found.notes.append(f"the {name} budget is not applicable on the CPU")
    elif name == "compile" and not expected:
        found.notes.append("the compile budget is not applicable: nothing was compiled")
    elif name == DEVICE and loss:
        found.findings.append(("not-compared", f"device time was lost: {loss}"))
    elif has_limit or expected or name not in (*TIMES, *TOKEN_TIMES):
        why = {"device": "the workload launched no kernel", "compile": "nothing was compiled"}
        cause = why.get(name) or loss or "this run cannot measure it"
        found.findings.append(("not-compared", f"there is no {word} to check: {cause}"))


def _work_absent(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """Where the stopwatch gates as well, a price that nobody asked for may be missing."""
    environment, compared = evidence.runs[0].environment, evidence.compared_work
    asked = name != WORK or budget.tolerances.get(WORK) != budget.tolerances.get(WALL)
    if evidence.work is None:
        why = "its work could not be counted"
    elif compared and environment.device != "meta":
        why = "the ops differ from call to call; seed the inputs, and reset state with setup="
    else:
        return
    if asked or environment.work_only:
        found.findings.append(("not-compared", f"{definition(name).word} cannot be gated: {why}"))
    elif compared:
        found.notes.append(f"work was not priced: {why}")
