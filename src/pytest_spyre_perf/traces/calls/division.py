"""This module divides a capture into calls: by steps, by a named window, or by what repeats."""

from collections import Counter, defaultdict
from dataclasses import replace
from math import inf

from ...text.errors import InputError
from ...text.quantities import format_ms, plural
from ..device_time import busy_ns
from ..events import (
    NS_PER_MS,
    OPS,
    Between,
    Call,
    Capture,
    Division,
    Event,
    enclosing,
    outermost,
    share_out,
    starting_in,
)
from ..names import host_name, unknown_name
from .inference import infer_calls
from .loss import LOST_START, find_loss, lost_until_ns


def divide(capture: Capture, between: Between = None) -> list[Division]:
    """Return the likeliest division, and a second one if the file could be read both ways."""
    if between is not None:
        division = _from_windows(capture, _named_windows(capture, between))
        return [_of_one_workload(capture, division)]
    steps = [event for event in capture.host if event.role == "step"]
    if not steps:
        return infer_calls(capture)
    lane = Counter(step.lane for step in steps).most_common(1)[0][0]
    steps = outermost([step for step in steps if step.lane == lane])
    if _ends_in_a_stub(capture, steps):
        steps.pop()
    lost_ns = lost_until_ns(capture)
    whole = [step for step in steps if lost_ns is None or step.start_ns > lost_ns]
    whole = whole if 2 * len(whole) >= len(steps) else steps
    division = _from_windows(
        capture, [Call(step.start_ns, step.end_ns, lane=lane) for step in whole]
    )
    if dropped := len(steps) - len(whole):
        division = replace(
            division, warnings=(f"{plural(dropped, 'call')} had to be left out: {LOST_START}",)
        )
    return [division]


def _ends_in_a_stub(capture: Capture, steps: list[Event]) -> bool:
    """Say whether the last step is the empty one that the profiler's last `step()` opens."""
    if len(steps) < 2:
        return False
    before, last = (
        [event for event in starting_in(capture.host, s.start_ns, s.end_ns) if event is not s]
        for s in steps[-2:]
    )
    times = (kernel.queued_ns for kernel in capture.kernels)
    if any(event.role == "harness" for event in last) or any(
        time is not None and enclosing(steps[-1:], time) for time in times
    ):
        return False
    if before:
        return 10 * len(last) < len(before)
    return not last and 10 * steps[-1].duration_ns < steps[-2].duration_ns


def _named_windows(capture: Capture, between: str | tuple[str, str]) -> list[Call]:
    tracy = capture.device == "tenstorrent"
    what = "signpost" if tracy else "span"
    marks = [event for event in capture.host if not tracy or event.role == "signpost"]

    def resolve(name: str) -> str:
        known = {event.name for event in marks}
        for spelling in (name, host_name(name, annotation=True)[1]):
            if spelling in known and not name.startswith("ProfilerStep#"):
                return spelling
        spans = [event.name for event in marks if event.role not in OPS]
        raise unknown_name(capture.source, what, name, spans or sorted(known))

    if isinstance(between, str):
        name = resolve(between)
        if tracy:
            ends = [mark.start_ns for mark in marks[1:]] + [inf]
            pairs = zip(marks, ends, strict=True)
            return [Call(mark.start_ns, end) for mark, end in pairs if mark.name == name]
        named = [event for event in marks if event.name == name]
        lane = Counter(event.lane for event in named).most_common(1)[0][0]
        return [Call(e.start_ns, e.end_ns, lane=lane) for e in outermost(named) if e.lane == lane]
    first, last = map(resolve, between)
    windows: list[Call] = []
    opened = None
    for mark in marks:
        if opened is not None and mark.name == last:
            end_ns = mark.start_ns if first == last else mark.end_ns
            windows.append(Call(opened.start_ns, end_ns, lane=None if tracy else opened.lane))
            opened = None
        if opened is None and mark.name == first:
            opened = mark
    if not windows:
        raise InputError(
            f"{capture.source} has no {what} {last!r} after {first!r}; name the earlier one first"
        )
    return windows


def _from_windows(capture: Capture, windows: list[Call]) -> Division:
    kernels = share_out(capture.kernels, windows)
    transfers = share_out(capture.transfers, windows)
    unplaced = [kernel for kernel in capture.kernels if kernel.queued_ns is None]
    loss = None
    if unplaced:
        # Equal shares are right only where the calls are all there is, and all alike.
        share, spare = divmod(len(unplaced), len(windows))
        for index, own in enumerate(kernels):
            own += unplaced[index * share : (index + 1) * share]
        if spare or any(event.role == "setup" for event in capture.host):
            loss = (
                f"{len(unplaced)} kernel records have neither a timestamp nor a launch, so they "
                "cannot be assigned to calls; record again with CPU activity on"
            )
    calls = [
        replace(window, kernels=own_kernels, transfers=own_transfers)
        for window, own_kernels, own_transfers in zip(windows, kernels, transfers, strict=True)
    ]
    return Division(calls, loss or find_loss(capture, calls))


def _of_one_workload(capture: Capture, division: Division) -> Division:
    """Keep the largest group of like calls, since one name may be used for different work."""
    groups = defaultdict(list)
    names, times_ns = set(), []
    for call in division.calls:
        ops = [e for e in starting_in(capture.host, call.start_ns, call.end_ns) if e.role in OPS]
        work = call.kernels or ops
        shaped = call.kernels if capture.device == "tenstorrent" else ops
        sequence = tuple(sorted(event.name for event in work))
        names.add(sequence)
        groups[sequence, frozenset(event.detail for event in shaped)].append(call)
        times_ns.append(busy_ns(call.kernels, capture.device) or call.end_ns - call.start_ns)
    alike = max(times_ns) <= 1.25 * min(times_ns)
    if len(groups) == 1 or (len(names) == 1 and alike):
        if alike or not capture.kernels or max(times_ns) < 2 * min(times_ns):
            return division
        warning = (
            f"the {len(times_ns)} windows took from {format_ms(min(times_ns) / NS_PER_MS)} to "
            f"{format_ms(max(times_ns) / NS_PER_MS)} and may hold different workloads; if so, "
            "give each its own name"
        )
        return replace(division, warnings=(warning,))
    kept = max(groups.values(), key=len)
    which = "the first" if len(kept) == 1 else f"the {len(kept)} that are alike"
    warning = (
        f"the {len(times_ns)} windows hold {len(groups)} different workloads (other ops or "
        f"shapes), so only {which} counted; give each workload its own name to gate them all"
    )
    return replace(division, calls=kept, warnings=(warning,))
