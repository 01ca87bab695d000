"""This module chooses among the sources of causes: the work, the trace, memory and the compiler."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...model import Cause, Metric
from ...rules.metrics import COMPILE_CALLS, DEVICE, LEAK, MEMORY, WALL, WORK
from ..evidence import Evidence
from .causes import rank
from .lines import from_work, located
from .memory import memory_causes
from .origins import Touched
from .steps import compiler_causes

_SLOWER = ("regressed", "suspect")
_NOT_THE_CALL = (COMPILE_CALLS, "compile", "first_call", LEAK, MEMORY)


def find_causes(evidence: Evidence, metrics: Mapping[str, Metric], touched: Touched) -> list[Cause]:
    """Explain only what got worse: the call's time first, then its memory, then its compile."""
    others = memory_causes(evidence, metrics)
    calls = metrics.get(COMPILE_CALLS)
    before, after = evidence.baseline and evidence.baseline.compile_cost, evidence.now.compile_cost
    if before and after and calls and calls.verdict == "regressed":
        others += compiler_causes(before, after)
    is_slower = any(
        m.verdict in _SLOWER for name, m in metrics.items() if name not in _NOT_THE_CALL
    )
    of_the_call = _of_the_call(evidence, metrics, touched) if is_slower or not others else []
    lines = evidence.work.lines if evidence.work else ()
    callers: dict[str | None, tuple[str, ...]] = {line.source: line.callers for line in lines}
    return [replace(each, callers=callers.get(each.source, ())) for each in of_the_call + others]


def _of_the_call(
    evidence: Evidence, metrics: Mapping[str, Metric], touched: Touched
) -> list[Cause]:
    """Blame the changed work where it explains the slowdown, since it is exact, and else the
    trace."""
    baseline, profile, compared = evidence.baseline, evidence.profile, evidence.compared_work
    wall, device, work = (metrics.get(name) for name in (WALL, DEVICE, WORK))
    on_device = device is not None and device.verdict in _SLOWER
    traced = []
    if baseline and baseline.profile and profile and not evidence.other_machine:
        only_device = on_device and not (wall and wall.verdict in _SLOWER)
        traced = rank(baseline.profile, profile, device_first=only_device)
    timed = [m for m in (wall, device) if m and m.verdict in _SLOWER and m.baseline]
    slower_ms = max((m.value - (m.baseline or 0) for m in timed), default=0.0)
    priced_ms = work.value - (work.baseline or 0) if work else 0.0
    kernels_lead = bool(traced) and traced[0].kind == "kernel" and (on_device or priced_ms > 0)
    explained = not slower_ms or priced_ms >= evidence.thresholds.explains * slower_ms or not traced
    if compared and wall and (total_ms := compared.after.total_ms):
        # A price is too low where little was left unchanged, so the new ops' share counts too.
        added = sum(op.ms for op in compared.changes.added) / total_ms
        explained |= added * wall.value >= evidence.thresholds.explains * slower_ms
    if compared and compared.changes and explained and not kernels_lead:
        places = [cause for cause in traced if cause.kind in ("module", "span")]
        places = [cause for cause in places if (cause.share or 1) >= evidence.thresholds.explains]
        if changed := from_work(compared, touched):
            return _within(changed, slower_ms) + _within(places, priced_ms)
    whole = max((m.value - m.baseline for m in (wall, device) if m and m.baseline), default=0.0)
    return [located(c, evidence.work, compared, profile) for c in _within(traced, max(whole, 0.0))]


def _within(causes: list[Cause], change_ms: float) -> list[Cause]:
    """Causes are timed in other calls than the verdict is, so they are cut to its change."""
    own = sum(c.change_ms for c in causes if c.share and c.kind not in ("module", "span"))
    traced_ms = own or max((cause.change_ms for cause in causes), default=0.0)
    if not 0 < change_ms < traced_ms:
        return causes
    return [replace(c, change_ms=c.change_ms * change_ms / traced_ms) for c in causes]
