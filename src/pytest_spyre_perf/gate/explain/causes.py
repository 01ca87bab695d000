"""Where one profile spends more time than another."""

from msgspec.structs import replace

from ...model import Cause, Entry, Profile
from ...text.modules import is_outermost, module_path

_MOST = 8
_LEAST_SHARE = 0.02
_EXPLAINS = 0.7
"""A module inside another replaces it when it holds this much of the other's change."""


def rank(before: Profile, after: Profile, *, device_first: bool = False) -> list[Cause]:
    """List ops, kernels and Python by the time they added, then the narrowest modules and spans.

    `device_first` says that it was device time that regressed.
    """
    changes = _changes(before, after)
    device = [c for c in changes if c.kind == "kernel" and c.change_ms > 0]
    host = [c for c in changes if c.kind in ("op", "python") and c.change_ms > 0]
    on_device, on_host = (sum(c.change_ms for c in side) for side in (device, host))
    grown = (after.host_ms or 0) - (before.host_ms or 0)
    # A host that waits for a slower kernel gets slower too, without being a cause.
    echo = on_device > _EXPLAINS * grown > 0 and on_host < 2 * on_device
    work = _largest(device) + _largest(host) if echo or device_first else _largest(device + host)
    total = on_device if echo and on_device else on_device + on_host
    if not total:
        return []
    # What ran in one call of many, such as a warm-up kernel, is not in the verdict.
    work.sort(
        key=lambda c: after.calls > 2 and bool(c.calls) and max(c.calls or ()) * after.calls < 1.5
    )
    floor = _LEAST_SHARE * total
    work = [c for c in work if c.change_ms >= floor or c is work[0]][:_MOST]
    echoes = host if echo else []
    vanished = [
        c
        for c in reversed(_largest(changes))
        if c.kind in ("op", "kernel") and c.calls and not c.calls[1] and -c.change_ms >= floor
    ]
    modules = [c for c in changes if c.kind == "module" and c.change_ms >= 5 * floor]
    modules = _within(_narrowest(modules, total), total)
    spans = _largest([c for c in changes if c.kind == "span" and c.change_ms >= 5 * floor])
    return [
        replace(c, share=None if c in echoes else _share(c, total))
        for c in (*work, *vanished[:3], *modules[:_MOST], *spans[:3])
    ]


def rank_gains(before: Profile, after: Profile) -> list[Cause]:
    """List the causes of the time that was saved, as `rank` does for the time that was added."""
    return [
        replace(
            cause,
            change_ms=-cause.change_ms,
            share=None,
            calls=cause.calls and (cause.calls[1], cause.calls[0]),
            inputs=cause.inputs and (cause.inputs[1], cause.inputs[0]),
        )
        for cause in rank(after, before)
    ]


def _changes(before: Profile, after: Profile) -> list[Cause]:
    old, new = ({_key(entry): entry for entry in side.entries} for side in (before, after))
    trimmed = before.trimmed or ()
    changes = []
    for key, entry in (old | new).items():
        kind, name = entry.kind, entry.name
        nothing = Entry(name, kind, 0, 0, 0)
        was, now = old.get(key, nothing), new.get(key, nothing)
        unknown = was is nothing and kind in trimmed
        if unknown and kind in ("module", "span"):
            continue
        added = now.self_ms - was.self_ms
        if kind in ("module", "span") and (now.device_ms or was.device_ms):
            added = max(added, (now.device_ms or 0) - (was.device_ms or 0))
        changes.append(
            Cause(
                name,
                "kernel" if kind == "transfer" else kind,
                added,
                calls=None if unknown else (was.calls, now.calls),
                inputs=(was.inputs, now.inputs) if was.inputs or now.inputs else None,
                source=now.source or None,
            )
        )
    return changes


def _key(entry: Entry) -> tuple[str, str]:
    """A module is the same one as long as its path is, even where its class was replaced."""
    return entry.kind, module_path(entry.name) if entry.kind == "module" else entry.name


def _within(modules: list[Cause], total_ms: float) -> list[Cause]:
    """Scale modules that lie side by side, so that together they hold no more than the change."""
    apart = [each for each in modules if not any(_inside(each, outer) for outer in modules)]
    scale = total_ms / max(total_ms, sum(each.change_ms for each in apart))
    return [replace(each, change_ms=each.change_ms * scale) for each in modules]


def _inside(inner: Cause, outer: Cause) -> bool:
    if is_outermost(outer.name):
        return inner is not outer
    return inner.name.startswith(f"{module_path(outer.name)}.")


def _narrowest(modules: list[Cause], total_ms: float) -> list[Cause]:
    """A wide module also collects stalls, so its change counts only up to `total_ms`."""
    return _largest(
        [
            outer
            for outer in modules
            if not any(
                _inside(inner, outer)
                and inner.change_ms >= _EXPLAINS * min(outer.change_ms, total_ms)
                for inner in modules
                if not (_inside(outer, inner) and inner.change_ms >= outer.change_ms)
            )
        ]
    )


def _largest(causes: list[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: -cause.change_ms)


def _share(cause: Cause, total: float) -> float | None:
    return min(1.0, cause.change_ms / total) if cause.change_ms > 0 else None
