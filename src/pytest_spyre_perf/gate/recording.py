"""This module says whether runs are fit to be a baseline, and how tightly that would gate."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..baselines.figures import series_of
from ..model import Process, Run
from ..rules.metrics import DEVICE, WALL, definition
from ..rules.thresholds import Thresholds
from ..stats.verdict import detectable
from ..text.errors import WHEN_BUSY
from ..text.quantities import format_ms
from .budget import Budget
from .estimates import estimate
from .evidence import Evidence
from .summary import summarised


def clearest(evidence: Evidence) -> list[Run]:
    """Processes that queued for a CPU are left out of a baseline where others did not."""
    bar = min(p.queueing for p in evidence.processes) + evidence.thresholds.noticeable_queueing
    return [run for run in evidence.runs if run.timings.queueing <= bar]


def sensitivity(evidence: Evidence, tolerances: Mapping[str, float | None]) -> dict[str, float]:
    """Return the slowdown that a baseline of these runs would catch, by gating them against it."""
    runs = clearest(evidence)
    own = replace(evidence, runs=runs, baseline=summarised(runs))
    return {
        name: detectable(change, tolerance)
        for name, tolerance in tolerances.items()
        if tolerance is not None and definition(name).rule == "sampled"
        if (change := estimate(own, name))
    }


def too_loose(evidence: Evidence, budget: Budget) -> dict[str, float]:
    """Return each time in which a baseline of these runs would miss twice the tolerance."""
    gated = {name: each for name in (WALL, DEVICE) if (each := budget.tolerances.get(name))}
    caught = sensitivity(evidence, gated)
    return {name: least for name, least in caught.items() if least > 2 * gated[name]}


def busy(processes: Sequence[Process], thresholds: Thresholds) -> str | None:
    """Say so if even the best of these processes queued for a CPU."""
    least = min(process.queueing for process in processes)
    if least <= thresholds.noticeable_queueing:
        return None
    lost = -math.expm1(-least)
    return f"the machine was busy: waiting for a CPU may have taken {lost:.0%} of the time"


def unfit_to_record(evidence: Evidence) -> str | None:
    """Say why these timings would make a baseline that gates nothing, if so."""
    processes, thresholds = [run.timings for run in clearest(evidence)], evidence.thresholds
    if min(process.queueing for process in processes) > math.log(thresholds.worst_disturbance):
        return f"{busy(processes, thresholds)}; {WHEN_BUSY}"
    for name in (WALL, DEVICE) if evidence.runs[0].device_source == "traced" else (WALL,):
        times = sorted(series.value for series in series_of(processes, name))
        if times and times[-1] > thresholds.other_work * times[0]:
            return (
                f"its processes took from {format_ms(times[0])} to {format_ms(times[-1])}, so they "
                "probably measured different cases; look for parameters that come from a set, or "
                "for inputs with no seed"
            )
    return None


def remarks(evidence: Evidence, budget: Budget) -> Iterator[str]:
    """Yield what the user should know about a baseline that has just been recorded."""
    if queued := busy(evidence.processes, evidence.thresholds):
        yield f"{queued}, so this baseline may be too slow; record again when it is quiet"
    if dropped := len(evidence.runs) - len(clearest(evidence)):
        yield f"{dropped} of {len(evidence.runs)} processes queued for a CPU, and are left out"
    for name, caught in too_loose(evidence, budget).items():
        times = sorted(one.value for one in series_of(evidence.processes, name))
        cause = "it has only one process" if len(times) == 1 else "the machine's speed varies"
        if times[-1] > 1.1 * times[0]:
            cause = f"its processes took from {format_ms(times[0])} to {format_ms(times[-1])}"
        size = f"+{caught:.0%}" if caught < 10 else "tenfold"
        yield (
            f"by itself this baseline shows only a slowdown of {size} or more in {name} time, "
            f"because {cause}; commit it, so that doubt can be settled against its code, or "
            f"record with --spyre-runs={2 * max(len(times), 3)}"
        )
