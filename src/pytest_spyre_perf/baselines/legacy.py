"""All that exists only to open the files of an earlier release."""

from collections import Counter

from msgspec.structs import replace

from ..model import Baseline, Kind, Process

_KEPT_BY_0_1: dict[Kind, int] = {"kernel": 60, "transfer": 8, "op": 60, "module": 100, "span": 20}


def comparable_part(baseline: Baseline) -> Baseline:
    """Bring a baseline to the form in which today's measurements are held against it."""
    profile, processes = baseline.profile, baseline.processes
    if profile and profile.trimmed is None:
        # Release 0.1 did not say which kinds of its op table it had cut short.
        counts = Counter(entry.kind for entry in profile.entries)
        trimmed = tuple(kind for kind, most in _KEPT_BY_0_1.items() if counts[kind] == most)
        profile = replace(profile, trimmed=trimmed)
    if baseline.code is None:
        # Up to release 0.2 a cached compile skipped the front end, which now always runs.
        processes = tuple(_without_compile(p) if p.compile_cached else p for p in processes)
    # Up to release 0.2 compiled code was counted in an eager call, which says nothing of a plan.
    stood_in = baseline.work and baseline.work.compiled and baseline.environment.device != "meta"
    work = None if stood_in else baseline.work
    return replace(baseline, profile=profile, processes=processes, work=work)


def outdated(baseline: Baseline) -> str | None:
    """Explain the problem if a baseline's timings cannot be compared with today's."""
    if any(process.levels for process in baseline.processes):
        return (
            "the baseline is from release 0.1, which measured time differently; record again with "
            "--spyre-baseline-update"
        )
    return None


def _without_compile(process: Process) -> Process:
    return replace(process, metrics={n: s for n, s in process.metrics.items() if n != "compile"})
