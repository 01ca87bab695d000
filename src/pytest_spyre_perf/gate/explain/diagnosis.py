"""This module says why a measurement is slow, and what changed that needs no stopwatch."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...model import Baseline, Cause, Environment, Metric, Profile, Run, Telemetry
from ...rules.metrics import TIMES
from ...text.quantities import format_ms, format_number, without_addresses

_VERSIONED = ("python ", "torch ", "numpy ", "cuda ", "xpu ", "torch-spyre ")
_COPIES = re.compile(r"aten::(copy_|_to_copy|to|clone|contiguous|reshape|cat|_copy_from)$|Memcpy")


def upgrades(before: Environment, after: Environment) -> list[str]:
    """Return the differences between two environments that are shown but allowed."""
    old, new = (side.shown | side.hardware | side.settings for side in (before, after))
    return [
        f"{name} {old.get(name, 'unset')} -> {new.get(name, 'unset')}"
        for name in {**old, **new}
        # A setting that only one side could read, such as the compiler's, has not changed.
        if old.get(name) != new.get(name) and (name in old and name in new)
    ]


def structural_changes(
    baseline: Baseline | None, run: Run, profile: Profile | None
) -> Iterator[str]:
    """Yield the counts that moved. They are reported on a green test too."""
    old_fallbacks = baseline.fallbacks if baseline else {}
    for op, count in run.fallbacks.items():
        if count > old_fallbacks.get(op, 0):
            new = "new " if baseline and op not in old_fallbacks else ""
            was = f", was {old_fallbacks[op]:g}" if op in old_fallbacks else ""
            yield f"{new}CPU fallback: {op}, {count:g} a call{was}"
    if baseline is None:
        return
    old, now = baseline.compilation, run.compilation
    if now:
        for line in _added(old.graph_breaks if old else (), now.graph_breaks):
            yield f"new graph break at {line}"
        known = [without_addresses(line) for line in old.recompiles] if old else []
        for line in _added(known, now.recompiles):
            yield f"new recompile of {line}"
    elif old and run.live:
        yield "the baseline ran under torch.compile, and this run compiled nothing"
    before = baseline.profile
    if not before or not profile:
        return
    if not profile.loss and run.device_source == "traced":
        for what, was_count, count in (
            ("kernel count", before.kernels or 0, profile.kernels or 0),
            ("transfers", before.transfers or 0, profile.transfers or 0),
        ):
            if abs(count - was_count) >= 0.5:
                yield f"{what} changed: {count:g} a call, was {was_count:g}"


def diagnose(
    run: Run,
    profile: Profile | None,
    baseline: Baseline | None,
    metrics: Mapping[str, Metric],
    causes: Sequence[Cause],
    telemetry: Sequence[Telemetry],
) -> Iterator[str]:
    """Yield advice. Each line gives its evidence and a next step, and appears only with
    evidence."""
    on_spyre = run.environment.device == "spyre"
    if baseline and new_versions(baseline.environment, run.environment):
        yield (
            "an upgrade may be the cause; to tell it from the code, run pytest "
            "--spyre-against=HEAD --spyre-base-python=OLD_PYTHON"
        )
    yield from _bound(run, metrics, causes)
    before = baseline.profile if baseline else None
    if profile and not profile.loss:
        yield from _idle(profile, before, metrics, on_spyre)
    if causes and _COPIES.search(causes[0].name) and causes[0].change_ms > 0:
        yield (
            "copies added the most time; look for a new .to(), .cpu(), .contiguous() or cat, or "
            "for a change of dtype or layout"
        )
    active = [
        row.values["pt_active_percent"] for row in telemetry if "pt_active_percent" in row.values
    ]
    kernels = profile.entries if profile and causes else ()
    top = next((e for e in kernels if e.kind == "kernel" and e.name == causes[0].name), None)
    if top and top.pt_util is not None:
        was = next(
            (e.pt_util for e in (before.entries if before else ()) if e.name == top.name), None
        )
        yield f"PT-array utilisation of {top.name}: {top.pt_util:.0f}%" + (
            "" if was is None else f", was {was:.0f}%"
        )
    elif active and max(active) < 30:
        yield (
            f"low PT-array utilisation: {statistics.median(active):.0f}%, at most "
            f"{max(active):.0f}%; check the work division over cores (SENCORES), and how much of "
            "each tile is padding"
        )
    compiled = metrics.get("compile")
    if compiled and compiled.interval and compiled.interval[0] > 0.2 and compiled.baseline:
        yield (
            f"compiling took longer: {format_number(compiled.value)} s, was "
            f"{format_number(compiled.baseline)} s; {_slower_pass(run, baseline)}"
        )
    if profile and profile.sequence_varies and not profile.loss:
        yield (
            "the kernel sequence differs between calls; in a decode step that is usually a KV "
            "cache being reallocated, so use a static cache"
        )


def new_versions(before: Environment, after: Environment) -> list[str]:
    """Return the differences among the versions that a run shows, such as Python's or torch's."""
    return [each for each in upgrades(before, after) if each.startswith(_VERSIONED)]


def _slower_pass(run: Run, baseline: Baseline | None) -> str:
    old, new = (
        side.compilation.passes_s if side and side.compilation else {} for side in (baseline, run)
    )
    if not old or not new:
        return "look for new graph breaks or a larger graph"
    name = max(new, key=lambda name: new[name] - old.get(name, 0))
    return f"the pass {name} grew most, by {format_number(new[name] - old.get(name, 0))} s"


def _bound(run: Run, metrics: Mapping[str, Metric], causes: Sequence[Cause]) -> Iterator[str]:
    wall, cpu, device = (metrics.get(name) for name in TIMES)
    if not wall or not cpu:
        return
    in_python = bool(causes) and causes[0].kind == "python"
    of_wall = f"of {format_ms(wall.value)} wall"
    if device and device.value >= 0.8 * wall.value:
        estimated = "an estimated " if device.source == "estimated" else ""
        yield (
            f"device-bound: {estimated}{format_ms(device.value)} on the device {of_wall}; "
            "start with the top kernel"
        )
    elif cpu.value >= 0.8 * wall.value and (device or in_python):
        yield (
            "host-bound: the CPU is busy for most of the call; look at the Python between the "
            + ("graphs, and at Dynamo's guards" if run.compilation else "ops")
        )
    elif run.environment.device == "cpu" and in_python and cpu.value < 0.7 * wall.value:
        if run.timings.queueing > 0.1:
            return  # It queued for a CPU, which is not the workload's doing.
        yield f"waiting: {format_ms(cpu.value)} of CPU {of_wall}; look for a sleep, lock or I/O"


def _idle(
    profile: Profile, before: Profile | None, metrics: Mapping[str, Metric], on_spyre: bool
) -> Iterator[str]:
    device, idle_ms = metrics.get("device"), profile.idle_ms or 0
    was_ms = (before.idle_ms or 0) if before else 0
    if not device or idle_ms - was_ms < 0.1 * (device.value + idle_ms):
        return
    text = f"idle gaps: the device waits {format_ms(idle_ms)} between kernels"
    text += f", was {format_ms(was_ms)}" if before else ""
    if (profile.waits or 0) > ((before.waits or 0) if before else 0):
        syncs = f"{profile.waits:g} host syncs a call"
        yield f"{text}, with {syncs}; remove .item(), .cpu() or synchronize()"
    else:
        stalls = ", then for tile staging, reconfiguration or DMA stalls" if on_spyre else ""
        yield f"{text}; look in the trace for host work or a sync in the gaps{stalls}"


def _added(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    """Yield the lines that are new. A line number that merely moved does not count."""
    exact = Counter(before) & Counter(after)
    spare = Counter(re.sub(r":\d+", "", line) for line in (Counter(before) - exact).elements())
    for line in (Counter(after) - exact).elements():
        key = re.sub(r":\d+", "", line)
        spare[key] -= 1
        if spare[key] < 0:
            yield line
