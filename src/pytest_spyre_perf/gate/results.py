"""The verdicts between two files of results, as `spyre-perf diff` gives them."""

from msgspec.structs import replace

from ..baselines.legacy import comparable_part, outdated
from ..model import VERDICTS, Metric, Result, Results
from ..rules.metrics import METRICS, TIMES, TOKEN_TIMES, WALL, definition
from ..rules.thresholds import DEFAULTS
from ..stats.interval import Observation
from .budget import merge
from .evidence import Evidence
from .figures import compare_figures, describe_change
from .findings import worst
from .judge import Case, judge
from .references import against
from .summary import as_runs


def compare_results(old: Results, new: Results, tolerance: float) -> list[Result]:
    """Return a result for each measurement of either file."""
    several = any(len({r.device for r in side.results} - {None}) > 1 for side in (old, new))
    before, after = (
        {(r.test, r.name, r.device if several else None): r for r in side.results}
        for side in (old, new)
    )
    found = (_compare(before.get(key), after.get(key), tolerance) for key in after | before)
    return sorted(found, key=lambda result: VERDICTS.index(result.verdict))


def _compare(old: Result | None, new: Result | None, tolerance: float) -> Result:
    either = new or old
    assert either is not None
    blank = Result(either.test, either.name, "not-compared", "", {}, (), (), (), False)
    if new and new.verdict == "error":
        return replace(blank, verdict="error", reason=f"in the new file: {new.reason}")
    if not (old and new and old.metrics and new.metrics):
        side = "old" if new and new.metrics else "new"
        return replace(blank, reason=f"the {side} file has no measurement of it")
    if old.device and new.device and old.device != new.device:
        return replace(blank, reason=f"it ran on {new.device}, but on {old.device} in the old file")
    if old.candidate and new.candidate:
        evidence, findings = against(
            Evidence(as_runs(new.candidate)), comparable_part(old.candidate)
        )
        if outdated(old.candidate) != outdated(new.candidate):
            return replace(blank, reason=outdated(old.candidate) or "the new file is from 0.1")
        budget = merge((), new.name, tolerance)
        result = judge(Case(new.test, budget, evidence, findings=findings)).result
        result = replace(result, candidate=None, charts=None, kernels=())
    else:
        result = _by_figures(old, new, blank, tolerance)
    return replace(result, failed=result.verdict in ("regressed", "suspect"), device=new.device)


def _by_figures(old: Result, new: Result, blank: Result, tolerance: float) -> Result:
    metrics = {}
    for name, now in new.metrics.items():
        was = old.metrics.get(name)
        if was and was.unit == now.unit and definition(name).tracked:
            gated = name not in METRICS or name in TIMES
            gated |= name in (*TOKEN_TIMES, "throughput", "speedup")
            sides = _observed(was), _observed(now)
            allowed = tolerance if gated else None
            metrics[name] = compare_figures(name, now.unit, *sides, allowed, DEFAULTS)
    if not (gated_metrics := {n: m for n, m in metrics.items() if m.tolerance is not None}):
        return replace(blank, reason="the files share no time or rate of it", metrics=metrics)
    verdict = worst([metric.verdict for metric in gated_metrics.values()])
    deciding = (name for name, metric in gated_metrics.items() if metric.verdict == verdict)
    name = min(deciding, key=lambda name: name != WALL)
    reason = describe_change(definition(name).word, metrics[name])
    notes = tuple(dict.fromkeys([*old.notes, *new.notes])) if not new.processes else ()
    return replace(blank, verdict=verdict, reason=reason, metrics=metrics, notes=notes)


def _observed(metric: Metric) -> Observation:
    """An imported metric has no baseline, and its interval is its standard error."""
    imported = metric.interval and metric.baseline is None and metric.unit != "x"
    error = metric.interval[1] if metric.interval and imported else 0.0
    return Observation(metric.raw or metric.value, error)
