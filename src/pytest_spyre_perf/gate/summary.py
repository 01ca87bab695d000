"""Several runs of one measurement, summed up in the form of a baseline."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ..model import Baseline, Entry, Kind, Profile, Run, Work
from ..stats.work import merged
from ..system.files import FORMAT

_MOST_PARTS = 2000
_KEPT: dict[Kind, int] = {"kernel": 300, "transfer": 8, "op": 300, "module": 100, "span": 20}


def summarised(runs: Sequence[Run]) -> Baseline:
    """Return a baseline that names no test and leaves nothing out, so it is too large to store."""
    first = runs[0]
    works = [run.work for run in runs if run.work]
    samples = [sample for run in runs for sample in run.samples_ms]
    return Baseline(
        FORMAT,
        test="",
        name=None,
        inputs=first.inputs,
        environment=first.environment,
        processes=tuple(run.timings for run in runs),
        device_source=first.device_source,
        quantiles_ms=tuple(np.quantile(samples, np.linspace(0, 1, 21)).tolist()) if samples else (),
        compilation=first.compilation,
        fallbacks=first.fallbacks,
        profile=best_profile(runs),
        work=merged(works) if works else None,
        compile_cost=first.compile_cost,
        captured=first.captured,
    )


def as_runs(side: Baseline) -> list[Run]:
    """Undo `summarised`, for a file of results that is held against another."""
    return [
        Run(
            timings,
            side.environment,
            side.inputs,
            side.device_source,
            side.profile,
            side.compilation,
            work=side.work,
            fallbacks=side.fallbacks,
            compile_cost=side.compile_cost,
            captured=side.captured,
        )
        for timings in side.processes
    ]


def best_profile(runs: Sequence[Run]) -> Profile | None:
    """Return the fastest of the traces, preferring those that lost no record."""
    profiles = [run.profile for run in runs if run.profile]
    return min(profiles, key=lambda p: (p.loss is not None, p.host_ms or 0), default=None)


def for_storing(whole: Baseline) -> Baseline:
    """Leave out what only a failure's explanation needs, and the cheap end of the op table."""
    cost = whole.compile_cost
    return replace(
        whole,
        profile=whole.profile and _trimmed(whole.profile),
        work=whole.work and _with_fewer_details(whole.work),
        compile_cost=cost and replace(cost, lines={}),
    )


def _with_fewer_details(work: Work) -> Work:
    """Only the kernels that move the most keep their parts, so that a large plan fits its file."""
    room, detailed = _MOST_PARTS, set()
    for op in sorted(work.ops, key=lambda op: -op.traffic):
        if (room := room - sum(1 + len(part.inner) // 8 for part in op.parts)) >= 0:
            detailed.add(id(op))
    ops = (replace(op, callers=(), parts=op.parts if id(op) in detailed else ()) for op in work.ops)
    lines = (replace(line, callers=()) for line in work.lines)
    return replace(work, ops=tuple(ops), lines=tuple(lines))


def _trimmed(profile: Profile) -> Profile:
    """Keep the costliest entries of each kind, in the order of their names."""
    entries: list[Entry] = []
    counts = Counter(entry.kind for entry in profile.entries)
    for kind in sorted(counts):
        of_kind = [entry for entry in profile.entries if entry.kind == kind]
        kept = sorted(of_kind, key=lambda entry: -entry.self_ms)[: _KEPT.get(kind)]
        entries += sorted((replace(e, lines={}) for e in kept), key=lambda entry: entry.name)
    return replace(
        profile,
        entries=tuple(entries),
        device_samples_ms=profile.device_samples_ms[:9],
        trimmed=tuple(kind for kind, most in _KEPT.items() if counts[kind] > most),
    )
