"""This module reads tt-metal's device log, `profile_log_device.csv`."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from ...inputs.sheets import Sheet, column_key
from ...text.errors import InputError
from ..events import Capture, Event, in_order
from ..names import unknown_name

LOG_COLUMNS = ("zone name", "core_x", "time[cycles")

_KERNEL = "device kernel"
_OLDEST_MHZ = 1200.0
_STARTS, _ENDS = ("zonestart", "begin"), ("zoneend", "end")


@dataclass(frozen=True, slots=True)
class _Zone:
    """This is one pass through a zone on one processor. An unpaired marker has no end."""

    name: str
    chip: str
    run: tuple[str, ...]
    processor: tuple[str, ...]
    start_cycle: float
    end_cycle: float | None


def read_device_log(sheet: Sheet, between: str | tuple[str, str] | None) -> Capture:
    """Make a kernel of each program, or of each pass through the zone that `between` names."""
    ns_per_cycle = 1000 / _clock_mhz(sheet)
    zones = [zone for zone in _zones(sheet) if not zone.name.upper().endswith("-FW")]
    if not zones:
        raise InputError(f"{sheet.source} has no kernel zones; did the workload reach the device?")
    custom = [zone for zone in zones if not zone.name.upper().endswith("-KERNEL")]
    programs = [zone for zone in zones if zone.name.upper().endswith("-KERNEL")]
    origins = {zone.chip: zone.start_cycle for zone in sorted(zones, key=lambda z: -z.start_cycle)}

    def events(name: str, passes: list[list[_Zone]]) -> list[Event]:
        return _across_chips(name, passes, origins, ns_per_cycle)

    warnings: tuple[str, ...] = ()
    if between is None:
        spans = [
            event
            for name in dict.fromkeys(zone.name for zone in custom)
            for event in events(name, _passes([zone for zone in custom if zone.name == name]))
        ]
        if any(zone.end_cycle is None for zone in custom):
            warnings = (
                "unpaired zones were left out; the buffer may be full, so mark fewer zones",
            )
        spans = [span for span in spans if span.timed]
        work = events(_KERNEL, _programs(programs or custom))
        host = [Event("span", e.name, e.start_ns, e.duration_ns, n) for n, e in enumerate(spans)]
    elif isinstance(between, str):
        if not (named := [zone for zone in zones if zone.name == between]):
            raise unknown_name(sheet.source, "zone", between, [z.name for z in custom + programs])
        work = events(between, _passes(named))
        # Passes on different cores overlap. End to end, each falls in the window of its signpost.
        now_ns = 0.0
        for event in work:
            event.start_ns, now_ns = now_ns, now_ns + event.duration_ns + 1
        host = [Event("signpost", between, event.start_ns, 0) for event in work]
    else:
        raise InputError(f"{sheet.source} is a device log, which has no signposts; name one zone")
    architecture = re.search(r"ARCH\W+(\w+)", sheet.title, re.IGNORECASE)
    return Capture(
        sheet.source,
        "tenstorrent",
        architecture[1].lower() if architecture else "",
        host=in_order(host),
        kernels=[event for event in work if event.timed],
        unmeasured=[event for event in work if not event.timed],
        warnings=warnings,
    )


def _clock_mhz(sheet: Sheet) -> float:
    match = re.search(r"CHIP_FREQ\W*MHz\W+([1-9][0-9]{1,4}(?:\.[0-9]+)?)\b", sheet.title, re.I)
    if match:
        return float(match[1])
    if "chip clock is at" in sheet.title.lower():
        return _OLDEST_MHZ
    raise InputError(
        f"{sheet.source} is a device log without its clock rate; restore the first line, "
        "such as 'ARCH: wormhole_b0, CHIP_FREQ[MHz]: 1000'"
    )


def _zones(sheet: Sheet) -> list[_Zone]:
    name, chip = sheet.column("zone name"), sheet.column("PCIe slot")
    phase = sheet.column("type", "zone phase")
    time = next(i for i, column in enumerate(sheet.columns) if column.startswith("timecycles"))
    if phase is None:
        raise InputError(f"{sheet.source} is a device log without its column 'type'; restore it")
    run = [sheet.column(c) for c in ("run host ID", "run ID", "trace id", "trace id counter")]
    place = [sheet.column(c) for c in ("core_x", "core_y", "RISC processor type")]
    markers = defaultdict(list)
    last = None
    for row in sheet.rows(overflow=True):
        last = row
        kind = column_key(row.text(phase))
        if kind not in _STARTS + _ENDS:
            continue
        cycle = row.number(time)
        if cycle is None or re.fullmatch(r"[0-9][.,][0-9]{0,9}e.*", row.text(time).lower()):
            raise row.error(
                f"has {row.text(time)!r} for its cycle count, which a spreadsheet may have rounded",
                "use the log as it was written",
            )
        if not row.text(name):
            raise row.error("has a marker with no zone name", "use the log as it was written")
        key = (row.text(name), row.text(chip), tuple(map(row.text, run)))
        markers[*key, tuple(row.text(column).upper() for column in place)].append(
            (cycle, kind in _STARTS)
        )
    if last and sheet.ends_mid_line and 1 < len(last.cells) < len(sheet.columns) - 1:
        raise last.error("is cut off", "copy the whole log")
    zones = []
    for where, own in markers.items():
        starts: list[float] = []
        for cycle, is_start in sorted(own, key=lambda marker: marker[0]):
            if is_start:
                starts.append(cycle)
            else:
                zones.append(
                    _Zone(*where, starts.pop(), cycle) if starts else _Zone(*where, cycle, None)
                )
        zones += [_Zone(*where, cycle, None) for cycle in starts]
    return sorted(zones, key=lambda zone: zone.start_cycle)


def _programs(zones: list[_Zone]) -> list[list[_Zone]]:
    """Group zones into programs. As run ids can all be 0, a repeated kernel starts a new one."""
    programs: list[list[_Zone]] = []
    current: dict[object, tuple[list[_Zone], set[object]]] = {}
    for zone in zones:
        key, worker = (zone.chip, zone.run), (zone.processor, zone.name)
        if key not in current or worker in current[key][1]:
            current[key] = ([], set())
            programs.append(current[key][0])
        current[key][0].append(zone)
        current[key][1].add(worker)
    return programs


def _passes(zones: list[_Zone]) -> list[list[_Zone]]:
    """Group the nth pass of every processor within a run."""
    seen: Counter[object] = Counter()
    passes = defaultdict(list)
    for zone in zones:
        seen[worker := (zone.chip, zone.run, zone.processor)] += 1
        passes[zone.chip, zone.run, seen[worker]].append(zone)
    return list(passes.values())


def _across_chips(
    name: str, passes: list[list[_Zone]], origins: dict[str, float], ns_per_cycle: float
) -> list[Event]:
    """Time each pass from its first start to its last end, and keep the slowest chip's."""
    merged: list[Event] = []
    positions: Counter[str] = Counter()
    for zones in sorted(passes, key=lambda zones: zones[0].chip):
        chip, first = zones[0].chip, zones[0].start_cycle
        duration_ns = (max(zone.end_cycle or first for zone in zones) - first) * ns_per_cycle
        if positions[chip] == len(merged):
            merged.append(Event("kernel", name, (first - origins[chip]) * ns_per_cycle, 0))
        event = merged[positions[chip]]
        event.duration_ns = max(event.duration_ns, duration_ns)
        event.timed = event.timed and all(zone.end_cycle is not None for zone in zones)
        positions[chip] += 1
    return in_order(merged)
