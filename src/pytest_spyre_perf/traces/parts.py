"""This module finds the time of the ops, kernels, spans or modules that a pattern names."""

import difflib
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..model import Entry, Kind, Profile, Series
from ..rules.metrics import PART
from ..stats.series import exactly
from ..text.modules import module_path

_NARROWEST_FIRST = ("kernel", "transfer", "span", "module", "op", "python")


def matching_kind(profile: Profile, pattern: str) -> Kind | None:
    """Return the one kind that counts, since a kernel, its op and its module share one time."""
    kinds = (entry.kind for entry in profile.entries if _matches(entry, pattern))
    return min(kinds, key=_NARROWEST_FIRST.index, default=None)


def part_time(profile: Profile, pattern: str) -> tuple[float, bool] | None:
    """Return the ms per call and whether they are device time, or None if nothing matches."""
    if (kind := matching_kind(profile, pattern)) is None:
        return None
    entries = [e for e in profile.entries if e.kind == kind and _matches(e, pattern)]
    if kind in ("kernel", "transfer"):
        return sum(entry.self_ms for entry in entries), True
    if kind == "module":
        outer = tuple(f"{module_path(entry.name)}." for entry in entries)
        entries = [entry for entry in entries if not entry.name.startswith(outer)]
    if any(entry.device_ms for entry in entries):
        return sum(entry.device_ms or 0 for entry in entries), True
    if kind == "op" and len(entries) > 1:  # They may nest, as addmm does in linear.
        return sum(entry.self_ms for entry in entries), False
    return sum(entry.total_ms for entry in entries), False


def part_series(profile: Profile, patterns: Sequence[str]) -> dict[str, Series]:
    """Make a metric of each pattern that matches, unless it is device time that lost records."""
    times = {pattern: part_time(profile, pattern) for pattern in patterns}
    return {
        PART + pattern: exactly(found[0])
        for pattern, found in times.items()
        if found and not (found[1] and profile.loss)
    }


def no_match(profile: Profile, pattern: str) -> str:
    """Say that `pattern` names nothing, and what it may have meant."""
    names = [entry.name for entry in sorted(profile.entries, key=lambda entry: -entry.self_ms)]
    near = difflib.get_close_matches(pattern, names, 3, 0.4) or names[:3]
    text = f"parts pattern {pattern!r} matches nothing in the trace; near names: {', '.join(near)}"
    compiled = any("compiled" in name.lower() for name in names)
    return text + (" (modules are recorded for eager code only)" if compiled else "")


def _matches(entry: Entry, pattern: str) -> bool:
    name = module_path(entry.name) if entry.kind == "module" else entry.name
    if pattern in (name, entry.name) or fnmatchcase(name, pattern):
        return True
    return entry.kind == "module" and fnmatchcase(name, f"*.{pattern}")
