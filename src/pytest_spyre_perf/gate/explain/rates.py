"""Achieved FLOP/s and bytes/s."""

from collections import Counter

from ...model import Rate
from ...rules.metrics import DEVICE, MIB, WALL
from ..evidence import Evidence

WHOLE = "whole call"
_TOP = 5


def rates(evidence: Evidence) -> tuple[Rate, ...]:
    """Return the rates of the whole call and of its costliest ops, by device time on a card."""
    work, profile = evidence.work, evidence.profile
    traced = evidence.runs[0].device_source == "traced"
    call_ms = evidence.value(DEVICE if traced else WALL) or (work and work.total_ms)
    if not work or not call_ms or not any(op.traffic for op in work.ops):
        return ()
    flops: Counter[str] = Counter()
    traffic: Counter[str] = Counter()
    calls: Counter[str] = Counter()
    for op in work.ops:
        for name in (op.name, WHOLE):
            flops[name] += round(op.flops)
            traffic[name] += round(op.traffic)
            calls[name] += round(op.calls)
    times = {}
    for entry in profile.entries if profile else ():
        # Where other ops call it too, the trace's time is for more work than was counted.
        alone = entry.kind == "op" and round(entry.calls) == calls[entry.name]
        if alone and traffic[entry.name] and (ms := entry.device_ms if traced else entry.total_ms):
            times[entry.name] = ms
    names = [WHOLE, *sorted(times, key=lambda name: -times[name])[:_TOP]]
    # The profiler stretches the ops' times, and together they cannot take longer than their call.
    scale = call_ms / max(call_ms, sum(times.values()))
    times = {name: ms * scale for name, ms in times.items()} | {WHOLE: call_ms}
    return tuple(
        Rate(
            n,
            times[n],
            flops[n],
            traffic[n] / MIB,
            flops[n] / times[n] / 1e6,
            traffic[n] / times[n] / 1e6,
        )
        for n in names
    )
