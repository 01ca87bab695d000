"""Making a baseline from runs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ..model import Baseline, Process, Run
from ..rules.metrics import DEVICE, WALL
from ..rules.thresholds import THRESHOLDS
from ..stats.verdict import detectable
from ..system.files import FORMAT
from ..text.quantities import format_ms
from .budget import Budget
from .evidence import Evidence
from .trimming import trimmed

_NOTICEABLE = 0.1
"""Queueing that could have cost less than this log ratio is not worth a word."""


def as_baseline(test: str, name: str | None, runs: Sequence[Run], commit: str | None) -> Baseline:
    """From the clearest of these runs."""
    first, profile, clear = runs[0], Evidence(runs).profile, clearest(runs)
    work = Evidence(runs).work
    samples = [sample for run in clear for sample in run.samples_ms]
    compiled = [run.compilation for run in runs if run.compilation]
    return Baseline(
        FORMAT,
        test,
        name,
        first.inputs,
        first.environment,
        tuple(run.timings for run in clear),
        commit,
        first.device_source,
        tuple(np.quantile(samples, np.linspace(0, 1, 21)).tolist()) if samples else (),
        min(compiled, key=lambda compilation: compilation.cached, default=None),
        first.fallbacks,
        trimmed(profile) if profile else None,
        work and replace(work, ops=tuple(replace(op, callers=()) for op in work.ops)),
    )


def sensitivity(evidence: Evidence, tolerances: Mapping[str, float | None]) -> dict[str, float]:
    """The slowdown that a baseline of these runs would catch, by gating them against it."""
    own = Evidence(clearest(evidence.runs), as_baseline("", None, evidence.runs, None))
    return {
        name: detectable(estimate, tolerance)
        for name, tolerance in tolerances.items()
        if tolerance is not None and (estimate := own.estimate(name))
    }


def too_loose(caught: Mapping[str, float | None], budget: Budget) -> list[str]:
    """The times in which a baseline of this sensitivity would miss twice the tolerance."""
    return [name for name, each in _gated(budget).items() if (caught.get(name) or 0) > 2 * each]


def needs_more_processes(evidence: Evidence, budget: Budget) -> bool:
    """Whether a baseline of these runs would be too loose."""
    return evidence.repeatable and bool(too_loose(sensitivity(evidence, _gated(budget)), budget))


def _gated(budget: Budget) -> dict[str, float]:
    return {name: each for name in (WALL, DEVICE) if (each := budget.tolerances.get(name))}


def clearest(runs: Sequence[Run]) -> list[Run]:
    """Processes that queued for a CPU are left out where others did not."""
    least = min(run.timings.queued for run in runs)
    return [run for run in runs if run.timings.queued <= least + _NOTICEABLE]


def busy(processes: Sequence[Process]) -> str | None:
    """Say so if even the best of these processes queued for a CPU."""
    least = min(process.queued for process in processes)
    if least <= _NOTICEABLE:
        return None
    lost = -math.expm1(-least)
    return f"the machine was busy: waiting for a CPU may have taken {lost:.0%} of the time"


def unfit_to_record(evidence: Evidence) -> str | None:
    """Why these timings would make a baseline that gates nothing."""
    processes = [run.timings for run in clearest(evidence.runs)]
    if min(process.queued for process in processes) > math.log(THRESHOLDS.worst_disturbance):
        return f"{busy(processes)}; record when it is quiet, or with fewer threads"
    for name in (WALL, DEVICE) if evidence.runs[0].device_source == "traced" else (WALL,):
        times = sorted(series.value for series in evidence.series(processes, name))
        if times and times[-1] > THRESHOLDS.other_work * times[0]:
            return (
                f"its processes took from {format_ms(times[0])} to {format_ms(times[-1])}, so they "
                "probably measured different cases; look for parameters that come from a set, or "
                "for inputs with no seed"
            )
    return None
