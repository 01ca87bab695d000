"""The verdict between two recorded files, as `spyre-perf diff` gives it."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Literal

from msgspec.structs import replace

from ..model import Cause, Entry, Metric, Record, Verdict
from ..quantities import format_change, format_ms
from ..stats.interval import HOST_SPREAD, KERNEL_SPREAD, between
from ..stats.series import summarise
from ..stats.verdict import decide
from .calls import Between
from .overview import no_kernels
from .recording import Recording, read_calls, record

_CauseKind = Literal["op", "python", "kernel", "span"]
_MOST_CAUSES = 20
_LABELS = {"device": "device time", "wall": "host time"}
_ANNOTATE = "mark the calls with profiler steps, or name a window with --between"


class Comparison(Record, frozen=True):
    """The fields that a --spyre-json result has under the same names."""

    verdict: Verdict
    reason: str
    metrics: dict[str, Metric]
    causes: tuple[Cause, ...]
    notes: tuple[str, ...]


def compare_files(old: Path, new: Path, tolerance: float, window: Between = None) -> Comparison:
    """Compare one call of each file. Raises InputError."""
    olds, news = _readings(old, window), _readings(new, window)
    if reason := _incomparable(olds[0], news[0], old, new):
        return Comparison("not-compared", reason, {}, (), _notes(olds[0], news[0]))
    likeliest = _compare(olds[0], news[0], tolerance)
    others = list(product(olds, news))[1:]
    if not others:
        return likeliest

    # Without annotations a file can be one call or several, and the other file is the best clue.
    mismatch = _mismatch(olds[0], news[0])
    closest = min(others, key=lambda pair: _mismatch(*pair))
    both_repeat = olds[0].profile.calls > 1 and news[0].profile.calls > 1
    same_work = _work(olds[0]).keys() == _work(news[0]).keys()
    if 3 * _mismatch(*closest) < mismatch and not (both_repeat and same_work):
        matched = _compare(*closest, tolerance)
        wholes = olds[0].profile.calls == news[0].profile.calls == 1
        if wholes and likeliest.verdict == "regressed" != matched.verdict:
            return _in_doubt(likeliest, "the new file may just hold more calls")
        return matched
    if likeliest.verdict in ("ok", "improved"):
        for pair in others:
            wholes = pair[0].profile.calls == pair[1].profile.calls == 1
            if wholes and pair[0].device != "cpu" and not _mismatch(*pair):
                total = _compare(*pair, tolerance)
                if total.verdict == "regressed":
                    return _in_doubt(total, "that is the whole file, and its typical call is fine")
    return likeliest


def _readings(path: Path, window: Between) -> list[Recording]:
    capture, divisions = read_calls(path, window)
    return [record(capture, division) for division in divisions]


def _incomparable(before: Recording, after: Recording, old: Path, new: Path) -> str | None:
    on_host = before.device == after.device == "cpu"
    for path, recording in ((old, before), (new, after)):
        if recording.profile.loss:
            return f"{path}: {recording.profile.loss}"
        if on_host and not any(recording.host_samples_ms):
            return f"{path}: the file has no steps or ops to time; profile with CPU activity on"
        if not on_host and not any(recording.profile.device_samples_ms):
            return f"{path}: {no_kernels(recording.device)}"
    if before.device != after.device:
        return f"{old} ran on {before.device} and {new} on {after.device}; compare like with like"
    return None


def _work(recording: Recording) -> dict[str, float]:
    kind = "op" if recording.device == "cpu" else "kernel"
    return {entry.name: entry.calls for entry in recording.profile.entries if entry.kind == kind}


def _mismatch(before: Recording, after: Recording) -> float:
    """How unlike two calls are in what they run and how often, from 0 to 1."""
    old, new = _work(before), _work(after)
    difference = sum(abs(old.get(name, 0) - new.get(name, 0)) for name in old | new)
    return difference / (sum(old.values()) + sum(new.values()) or 1)


def _in_doubt(comparison: Comparison, doubt: str) -> Comparison:
    metrics = {name: replace(m, verdict="inconclusive") for name, m in comparison.metrics.items()}
    reason = f"{comparison.reason}, but {doubt}; {_ANNOTATE}"
    return replace(comparison, verdict="inconclusive", reason=reason, metrics=metrics)


def _compare(before: Recording, after: Recording, tolerance: float) -> Comparison:
    on_host = before.device == "cpu"
    old, new = (
        summarise(_usable(side.host_samples_ms if on_host else side.profile.device_samples_ms))
        for side in (before, after)
    )
    estimate = between([old], [new], floor=HOST_SPREAD if on_host else KERNEL_SPREAD)
    verdict = decide(estimate, tolerance)
    name = "wall" if on_host else "device"
    metric = Metric(
        estimate.after,
        "ms",
        verdict,
        baseline=estimate.before,
        change=estimate.change,
        interval=(estimate.low, estimate.high),
        tolerance=tolerance,
        source=None if on_host else "traced",
    )
    reason = (
        f"{_LABELS[name]} {format_ms(estimate.after)} per call, was {format_ms(estimate.before)} "
        f"({format_change(estimate.change)}, interval {format_change(estimate.low)} to "
        f"{format_change(estimate.high)}; allowed +{tolerance * 100:g}%)"
    )
    causes = _causes(before, after, gain=verdict == "improved")
    return Comparison(verdict, reason, {name: metric}, causes, _notes(before, after))


def _usable(samples: Sequence[float]) -> Sequence[float]:
    """Where most calls launch nothing, only the mean says what a call costs."""
    return samples if median(samples) else [fmean(samples)]


def _causes(before: Recording, after: Recording, gain: bool) -> tuple[Cause, ...]:
    kinds: tuple[_CauseKind, ...] = ("op", "python") if before.device == "cpu" else ("kernel",)
    if before.device == "tenstorrent":
        kinds += ("span",)  # the zones of a device log
    old, new = ({(e.kind, e.name): e for e in side.profile.entries} for side in (before, after))
    changes = []
    for kind in kinds:
        absent = Entry("", kind, 0, 0, 0)
        for key in old | new:
            was, now = old.get(key, absent), new.get(key, absent)
            if key[0] == kind and (now.self_ms != was.self_ms or now.calls != was.calls):
                changes.append((kind, key[1], now.self_ms - was.self_ms, was, now))
    changes.sort(key=lambda change: -abs(change[2]))
    added_ms = sum(max(0, change[2]) for change in changes if change[0] != "span")
    causes = [
        Cause(
            name,
            kind,
            change_ms,
            share=change_ms / added_ms if change_ms > 0 < added_ms else None,
            calls=(was.calls, now.calls),
            inputs=(was.inputs, now.inputs) if was.inputs or now.inputs else None,
            source=now.source or was.source or None,
        )
        for kind, name, change_ms, was, now in changes[:_MOST_CAUSES]
    ]
    sign = 1 if gain else -1

    def rank(cause: Cause) -> tuple[bool, bool, float]:
        # The verdict is on the median call, which a one-off such as a warm-up kernel is not in.
        return cause.kind == "span", max(cause.calls or ()) < 0.5, sign * cause.change_ms

    return tuple(sorted(causes, key=rank))


def _notes(before: Recording, after: Recording) -> tuple[str, ...]:
    old, new = before.profile, after.profile
    notes = [f"both: {warning}" for warning in old.warnings if warning in new.warnings]
    notes += [f"old: {warning}" for warning in old.warnings if warning not in new.warnings]
    notes += [f"new: {warning}" for warning in new.warnings if warning not in old.warnings]
    if before.hardware and after.hardware and before.hardware != after.hardware:
        notes.append(f"the hardware differs: {after.hardware}, was {before.hardware}")
    if old.kernels and new.kernels and old.kernels != new.kernels:
        notes.append(f"a call runs {new.kernels:g} kernels, was {old.kernels:g}")
    was_ms, now_ms = old.transfer_ms, new.transfer_ms
    if was_ms is not None and now_ms is not None and abs(now_ms - was_ms) > 0.1 * was_ms:
        notes.append(
            f"transfers take {format_ms(now_ms)} per call, was {format_ms(was_ms)}; "
            "they are no part of device time"
        )
    return tuple(notes)
