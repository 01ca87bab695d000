"""This module works out how long a device worked, and where it stood idle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .events import START, Event

_ONE_AT_A_TIME = ("spyre", "tenstorrent")


def busy_ns(events: Sequence[Event], device: str) -> float:
    """Return the time with work on the device, counting overlap once and adding up devices."""
    total_ns = sum(event.duration_ns for event in events if not event.timed)
    for timeline in _timelines(events):
        until_ns = timeline[0].start_ns
        lane_until_ns: dict[int, float] = {}
        for event in timeline:
            start_ns = event.start_ns
            if device in _ONE_AT_A_TIME:
                # On these devices, overlap in a stream is a wrong timestamp that hides time.
                start_ns = max(start_ns, lane_until_ns.get(event.lane, start_ns))
                lane_until_ns[event.lane] = start_ns + event.duration_ns
            end_ns = start_ns + event.duration_ns
            if end_ns > until_ns:
                total_ns += end_ns - max(start_ns, until_ns)
                until_ns = end_ns
    return total_ns


def gaps(events: Sequence[Event]) -> Iterator[tuple[float, Event, Event]]:
    """Yield the nanoseconds of each idle stretch, with the events before and after it."""
    for timeline in _timelines(events):
        last, until_ns = timeline[0], timeline[0].start_ns
        for event in timeline:
            if event.start_ns > until_ns:
                yield event.start_ns - until_ns, last, event
            if (end_ns := event.start_ns + event.duration_ns) >= until_ns:
                last, until_ns = event, end_ns


def idle_ns(events: Sequence[Event]) -> float | None:
    """Return the idle time between the first and last event, or None if timestamps are missing."""
    if not events or not all(event.timed for event in events):
        return None
    return sum(gap[0] for gap in gaps(events))


def _timelines(events: Sequence[Event]) -> list[list[Event]]:
    by_device = defaultdict(list)
    for event in events:
        if event.timed:
            by_device[event.device].append(event)
    return [sorted(timeline, key=START) for timeline in by_device.values()]
