"""Making a baseline from runs."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ..files import FORMAT
from ..model import Baseline, Entry, Process, Profile, Run
from ..stats.matching import queueing
from ..traces.causes import KEPT
from .evidence import quietest_profile

_DISTURBED = 1.25
_SWAMPED = 2.0


def as_baseline(test: str, name: str | None, runs: Sequence[Run], commit: str | None) -> Baseline:
    """From the clearest of these runs."""
    first, profile, clear = runs[0], quietest_profile(runs), clearest(runs)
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
        _trimmed(profile) if profile else None,
    )


def clearest(runs: Sequence[Run]) -> list[Run]:
    """Processes that queued for a CPU are left out where others did not."""
    least = min(_queued(run.timings) for run in runs)
    return [run for run in runs if _queued(run.timings) <= least + 0.1]


def disturbance(processes: Sequence[Process], quiet_canary_ms: float) -> tuple[str | None, bool]:
    """How the machine spoilt even the best of these processes, and whether beyond use."""
    levels = [process.levels[0] for process in processes if process.levels]
    if not levels:
        return None, False
    explained = math.exp(min(map(_queued, processes)))
    if explained > 1.1:
        share = min(1.0, *(level.waiting for level in levels))
        text = f"the machine was busy: the workload queued for a CPU {share:.0%} of the time"
        return text, explained > _SWAMPED
    slower = min(level.canary_ms for level in levels) / quiet_canary_ms
    if slower > _DISTURBED:
        return f"the machine was disturbed: its canary ran {slower:.1f}x its quiet time", False
    return None, False


def quiet_canary_ms(processes: Sequence[Process]) -> float:
    """The canary's best time beside any of these."""
    return min((p.levels[0].canary_ms for p in processes if p.levels), default=math.inf)


def _queued(process: Process) -> float:
    return queueing(process.levels[0], "wall") if process.levels else 0.0


def _trimmed(profile: Profile) -> Profile:
    entries: list[Entry] = []
    for kind, most in KEPT.items():
        of_kind = [entry for entry in profile.entries if entry.kind == kind]
        kept = sorted(of_kind, key=lambda entry: -entry.self_ms)[:most]
        entries += sorted(kept, key=lambda entry: entry.name)
    return replace(profile, entries=tuple(entries), device_samples_ms=profile.device_samples_ms[:9])
