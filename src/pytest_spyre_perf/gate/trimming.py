"""Keeping a baseline's op table small, and knowing afterwards that it is not whole."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from ..model import Entry, Kind, Profile

_KEPT: dict[Kind, int] = {"kernel": 300, "transfer": 8, "op": 300, "module": 100, "span": 20}
_KEPT_BY_0_1: dict[Kind, int] = _KEPT | {"kernel": 60, "op": 60}


def trimmed(profile: Profile) -> Profile:
    """The costliest entries of each kind, in the order of their names."""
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


def trimmed_kinds(profile: Profile) -> Collection[Kind]:
    """The kinds of which a stored table may lack entries."""
    if profile.trimmed is not None:
        return profile.trimmed
    counts = Counter(entry.kind for entry in profile.entries)
    return [kind for kind, most in _KEPT_BY_0_1.items() if counts[kind] == most]
