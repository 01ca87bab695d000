"""This module builds the op table: what each op, kernel, span and module costs in one call."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from ..model import Entry, Kind
from ..rules.thresholds import Thresholds
from ..stats.recurring import per_call
from .events import NS_PER_MS, OPS, Call, Capture, Event, enclosing, outermost, starting_in
from .names import GRAPH, REGION
from .stacks import Stacks


@dataclass(slots=True)
class _Tally:
    """A tally adds up one entry of the table over one call."""

    calls: int = 0
    self_ns: float = 0
    total_ns: float = 0
    device_ns: float = 0


@dataclass(slots=True)
class _EntryTallies:
    """This collects the tallies of one entry over all calls."""

    tallies: list[_Tally] = field(default_factory=list)
    last_call: Call | None = None
    open_until_ns: dict[int, float] = field(default_factory=dict)
    ns_by_inputs: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    ns_by_source: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def tally(self, call: Call) -> _Tally:
        if self.last_call is not call:
            self.last_call = call
            self.open_until_ns.clear()
            self.tallies.append(_Tally())
        return self.tallies[-1]


_Rows = defaultdict[tuple[Kind, str], _EntryTallies]


class _KernelTimes:
    """This answers how much kernel time was launched within a window on the host."""

    def __init__(self, kernels: Sequence[Event]) -> None:
        launched = sorted((k.launch.start_ns, k.duration_ns) for k in kernels if k.launch)
        self._times = [time_ns for time_ns, _ in launched]
        self._sums = [0, *accumulate(duration_ns for _, duration_ns in launched)]

    def within(self, start_ns: float, end_ns: float) -> float:
        first, last = bisect_left(self._times, start_ns), bisect_left(self._times, end_ns)
        return self._sums[last] - self._sums[first]


def host_events(capture: Capture, call: Call, events: Sequence[Event]) -> Sequence[Event]:
    """Return the `events` in a call, apart from those inside the plugin's own wait for the card."""
    own = starting_in(events, call.start_ns, call.end_ns)
    waits = [
        e for e in starting_in(capture.host, call.start_ns, call.end_ns) if e.role == "harness"
    ]
    if not waits:
        return own
    return [
        event
        for event in own
        if event.role == "harness"
        or (wait := enclosing(waits, event.start_ns)) is None
        or wait.lane != event.lane
    ]


def tabulate_entries(
    capture: Capture, calls: Sequence[Call], thresholds: Thresholds
) -> tuple[Entry, ...]:
    """Return every entry of the calls, the costliest first."""
    rows: _Rows = defaultdict(_EntryTallies)
    stacks = Stacks(capture.frames) if capture.frames else None
    for call in calls:
        events = host_events(capture, call, capture.host)
        _add_host(rows, call, events, stacks)
        _add_python(rows, call, events, stacks)
        _move_bytecode_to_python(rows, call)
        _add_device(rows, "kernel", call, call.kernels, stacks, capture.device == "tenstorrent")
        _add_device(rows, "transfer", call, call.transfers, stacks, shaped=False)
    entries = [
        _entry(kind, name, row, len(calls), thresholds) for (kind, name), row in rows.items()
    ]
    return tuple(sorted(entries, key=lambda entry: (-entry.self_ms, entry.kind, entry.name)))


def _add_host(rows: _Rows, call: Call, events: Sequence[Event], stacks: Stacks | None) -> None:
    by_lane = defaultdict(list)
    for kernel in call.kernels:
        if kernel.launch:
            by_lane[kernel.launch.lane].append(kernel)
    # An op launches on its own thread. A span also covers others, such as autograd's.
    launched_on = {lane: _KernelTimes(kernels) for lane, kernels in by_lane.items()}
    launched_anywhere = (
        _KernelTimes(call.kernels) if len(by_lane) > 1 else next(iter(launched_on.values()), None)
    )
    open_ops: defaultdict[int, list[tuple[float, _Tally]]] = defaultdict(list)
    for event in events:
        role, start_ns, duration_ns = event.role, event.start_ns, event.duration_ns
        end_ns = start_ns + duration_ns
        if role in OPS:
            row = rows["op", event.name]
            tally = row.tallies[-1] if row.last_call is call else row.tally(call)
            launched = launched_on.get(event.lane)
            stack = open_ops[event.lane]
            while stack and stack[-1][0] <= start_ns:
                stack.pop()
            if stack:
                parent_end_ns, parent = stack[-1]
                parent.self_ns -= min(end_ns, parent_end_ns) - start_ns
            stack.append((end_ns, tally))
            tally.self_ns += duration_ns
            if event.detail:
                row.ns_by_inputs[event.detail] += duration_ns
        elif role == "span" or role == "module":
            row = rows[role, event.name]
            tally = row.tally(call)
            launched = launched_anywhere
        else:
            continue
        tally.calls += 1
        if stacks:
            row.ns_by_source[stacks.at(event.lane, start_ns)] += duration_ns
        # An entry nested in itself is already in its own total.
        if start_ns >= row.open_until_ns.get(event.lane, start_ns):
            row.open_until_ns[event.lane] = end_ns
            tally.total_ns += duration_ns
            if launched:
                tally.device_ns += launched.within(start_ns, end_ns)


def _add_python(rows: _Rows, call: Call, events: Sequence[Event], stacks: Stacks | None) -> None:
    if call.lane is None:
        return
    row = rows["python", "python"]
    tally = row.tally(call)
    tally.calls = 1
    own = [e for e in events if e.lane == call.lane and (e.role in OPS or e.role == "harness")]
    covered = outermost(own)
    starts = [call.start_ns, *(event.end_ns for event in covered)]
    ends = [*(event.start_ns for event in covered), call.end_ns]
    for start_ns, end_ns in zip(starts, ends, strict=True):
        if end_ns > start_ns:
            tally.total_ns += end_ns - start_ns
            for source, time_ns in stacks.during(call.lane, start_ns, end_ns) if stacks else ():
                row.ns_by_source[source] += time_ns


def _move_bytecode_to_python(rows: _Rows, call: Call) -> None:
    """Count a compiled region's time between its graphs as Python.

    torch 2.7 records no graphs, so there their kernels show that the region has inner entries.
    """
    region, python = rows.get(("op", REGION)), rows.get(("python", "python"))
    if not region or not python or region.last_call is not call or python.last_call is not call:
        return
    inner = (name for (_, name), row in rows.items() if row.last_call is call)
    if any(name.startswith((GRAPH, "cpp_fused")) for name in inner):
        python.tallies[-1].total_ns += max(0, region.tallies[-1].self_ns)
        region.tallies[-1].self_ns = 0


def _add_device(
    rows: _Rows,
    kind: Kind,
    call: Call,
    events: Sequence[Event],
    stacks: Stacks | None,
    shaped: bool,
) -> None:
    for event in events:
        row = rows[kind, event.name]
        tally = row.tally(call)
        tally.calls += 1
        tally.total_ns += event.duration_ns
        if shaped and event.detail:
            row.ns_by_inputs[event.detail] += event.duration_ns
        if stacks and event.launch:
            source = stacks.at(event.launch.lane, event.launch.start_ns)
            row.ns_by_source[source] += event.duration_ns


def typical(values: Sequence[float], calls: int, thresholds: Thresholds) -> float:
    """Return what one call costs, given the values of the calls that have any.

    What happens in no more than half of the calls gets its mean, since its median would be zero.
    """
    present = [value for value in values if value]
    if 2 * len(present) <= calls:
        return sum(present) / calls
    if len(present) < calls - 1:
        return per_call(present, thresholds) * len(present) / calls
    return per_call(present, thresholds)


def _entry(kind: Kind, name: str, row: _EntryTallies, calls: int, thresholds: Thresholds) -> Entry:
    of_one_call = partial(typical, calls=calls, thresholds=thresholds)
    total_ns = of_one_call([tally.total_ns for tally in row.tallies])
    self_ns = of_one_call([t.self_ns for t in row.tallies]) if kind == "op" else total_ns
    device_ns = of_one_call([tally.device_ns for tally in row.tallies])
    row.ns_by_source.pop("", None)
    variants = sorted(row.ns_by_inputs, key=row.ns_by_inputs.__getitem__, reverse=True)
    return Entry(
        name,
        kind,
        calls=of_one_call([tally.calls for tally in row.tallies]),
        self_ms=max(0, self_ns) / NS_PER_MS,
        total_ms=total_ns / NS_PER_MS,
        device_ms=device_ns / NS_PER_MS or None,
        # Sorting makes two variants of similar cost read the same in every run.
        inputs=" | ".join(sorted(variants[:2])),
        source=max(row.ns_by_source, key=row.ns_by_source.__getitem__, default=""),
    )
