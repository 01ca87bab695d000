"""This module handles budgets on what was not measured, or only in part. None passes in silence."""

from ..baselines.figures import value_of
from ..model import Metric
from ..rules.metrics import COMPILE_CALLS, COUNTS, DEVICE, PART, TOKEN_TIMES, WORK, definition
from ..traces.parts import no_match
from .budget import Budget
from .evidence import Evidence
from .findings import Assessment, Excuse


def unseen(name: str, metric: Metric | None, evidence: Evidence) -> str | None:
    """A limit does not pass on part of a call. Times and kernels are seen wherever they run."""
    run = evidence.runs[0]
    on_host = name.startswith(PART) and run.device_source != "traced"
    partial = name in COUNTS or name == "memory" or on_host
    if not (run.elsewhere and partial) or (metric and metric.verdict == "over-budget"):
        return None
    return (
        f"{evidence.word(name)} cannot be measured, because part of the call runs "
        f"{run.elsewhere}; measure that part by itself, or drop the limit"
    )


def account_for_uncounted(evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """With no stopwatch, nothing would notice that uncounted work has grown."""
    run, compared = evidence.runs[0], evidence.compared_work
    if run.environment.timed or not compared or budget.tolerances.get(WORK) is None:
        return
    remedy = "gate this test with a timed run"
    if run.elsewhere:
        found.add("not-compared", f"{run.uncounted_note}; {remedy}")
    uncounted = set(compared.after.unknown)
    changed = [op for op in compared.changes.added if uncounted & {op.name, *op.inner}]
    if changed:
        found.add(
            "suspect",
            f"{changed[0].name} at {changed[0].source} is new or has changed, and its FLOPs cannot "
            f"be counted; give it a formula with torch's register_flop_formula, or {remedy}",
        )


def account_for_absent(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """A gated metric that does not exist is either out of place here, or lost."""
    run, profile, word = evidence.runs[0], evidence.profile, evidence.word(name)
    known, asked = definition(name), budget.asks_for(name)
    expected = value_of(evidence.reference_for(name), name) is not None
    untraced = "the call is too large to trace" if run.too_large else "the profiler gave no trace"
    loss = profile.loss if profile else untraced
    if run.error:
        return
    untimed = not run.environment.timed
    if known.instrument not in run.environment.instruments or (name == "kernels" and untimed):
        if asked:
            found.notes.append(f"the {name} budget is not applicable where nothing is timed")
    elif name == WORK or name in COUNTS:
        _work_absent(name, evidence, budget, found)
    elif name == COMPILE_CALLS or known.of_plan:
        if asked and (expected or run.unread_plan):
            found.add("not-compared", f"there are no {word} to check: the call has no plan")
        elif asked:
            found.notes.append(f"the {name} budget is not applicable: nothing was compiled")
    elif run.environment.device == "imported":
        if budget.limits.get(name) is not None or expected:
            found.add("not-compared", f"there is no {word} to check in the file")
    elif name in TOKEN_TIMES and run.live:
        if asked or expected:
            few = "no token" if name == TOKEN_TIMES[0] else "fewer than two tokens"
            remedy = (
                "call spyre_profile.token() after each, or pass streamer=spyre_profile.streamer"
            )
            found.add("error", f"there is no {word}: a call marks {few}; {remedy}")
    elif name == "throughput":
        found.add("error", "min_throughput needs a count; pass items= to measure()")
    elif name.startswith(PART) and profile and not (loss and run.device_source == "traced"):
        if 0 not in (budget.limits.get(name), budget.tolerances.get(name)):  # 0 keeps it out.
            found.add("error", no_match(profile, name.removeprefix(PART)))
    elif name in (DEVICE, "kernels") and run.environment.device == "cpu":
        if asked:
            eager = " for eager code" if name == "kernels" else ""
            found.notes.append(f"the {name} budget is not applicable{eager} on the CPU")
    elif name == "compile":
        if asked and expected:
            found.add("not-compared", f"there is no {word} to check: nothing was compiled")
        elif asked:
            found.notes.append("the compile budget is not applicable: nothing was compiled")
    elif name == DEVICE and profile and loss:
        excuse: Excuse = "never" if expected else "outside CI"
        found.add("not-compared", f"device time was lost: {loss}", excuse)
    elif asked or expected:
        cause = loss or (
            "it launched no kernel" if name == DEVICE else "this run cannot measure it"
        )
        found.add("not-compared", f"there is no {word} to check: {cause}")


def _work_absent(name: str, evidence: Evidence, budget: Budget, found: Assessment) -> None:
    """Where the stopwatch gates as well, a call that could never be counted still has a gate."""
    run, baseline = evidence.runs[0], evidence.baseline
    if evidence.work is None:
        untimed = not run.environment.timed
        lost = baseline and baseline.work and not run.unread_plan
        if budget.asks_for(name) or untimed or lost:
            why = "its work could not be counted"
            found.add("not-compared", f"{definition(name).word} cannot be gated: {why}")
    elif baseline and not baseline.work and name == WORK:
        found.add("not-compared", "the baseline has no counts; record again")
