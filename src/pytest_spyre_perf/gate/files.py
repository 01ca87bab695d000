"""This module gives the verdict between two recorded files, for `spyre-perf diff`."""

from itertools import product
from pathlib import Path

from msgspec.structs import replace

from ..model import Cause, Metric, Profile, Record, Result, Verdict
from ..rules.metrics import DEVICE, WALL
from ..rules.thresholds import DEFAULTS
from ..text.quantities import format_ms
from ..traces.events import Between
from ..traces.overview import no_kernels
from ..traces.recording import Recording, read_calls, record
from .budget import Budget
from .evidence import Evidence
from .explain.causes import rank, rank_gains
from .figures import describe_change
from .judge import Case, judge
from .loaded import from_recording
from .summary import summarised

_ANNOTATE = "mark the calls with profiler steps, or name a window with --between"


class FileComparison(Record, frozen=True):
    """These fields have the same names as those of a result in --spyre-json."""

    verdict: Verdict
    reason: str
    metrics: dict[str, Metric]
    causes: tuple[Cause, ...]
    notes: tuple[str, ...]
    results: tuple[Result, ...] = ()
    """Between files of results this holds each measurement. The other fields are the worst
    one's."""


def compare_files(old: Path, new: Path, tolerance: float, window: Between = None) -> FileComparison:
    """Compare one call of each file. Raises InputError."""
    olds, news = _readings(old, window), _readings(new, window)
    if reason := _incomparable(olds[0], news[0], old, new):
        return FileComparison("not-compared", reason, {}, (), _notes(olds[0], news[0]))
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
            if wholes and not _mismatch(*pair):
                total = _compare(*pair, tolerance)
                if total.verdict == "regressed":
                    return _in_doubt(total, "that is the whole file, and its typical call is fine")
    return likeliest


def _readings(path: Path, window: Between) -> list[Recording]:
    capture, divisions = read_calls(path, window)
    return [record(capture, division, DEFAULTS) for division in divisions]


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
    """Return how unlike two calls are in what they run and how often, from 0 to 1."""
    old, new = _work(before), _work(after)
    difference = sum(abs(old.get(name, 0) - new.get(name, 0)) for name in old | new)
    return difference / (sum(old.values()) + sum(new.values()) or 1)


def _in_doubt(comparison: FileComparison, doubt: str) -> FileComparison:
    metrics = {name: replace(m, verdict="suspect") for name, m in comparison.metrics.items()}
    reason = f"{comparison.reason}, but {doubt}; {_ANNOTATE}"
    return replace(comparison, verdict="suspect", reason=reason, metrics=metrics)


def _compare(before: Recording, after: Recording, tolerance: float) -> FileComparison:
    on_host = before.device == "cpu"
    name = WALL if on_host else DEVICE
    old, new = (from_recording(side, Path(), DEFAULTS).run for side in (before, after))
    case = Case("", Budget({name: tolerance}), Evidence([new], summarised([old])))
    metric = judge(case).result.metrics[name]
    verdict = metric.verdict
    word = "host time" if on_host else "device time"
    reason = describe_change(word, metric, with_figures=True).replace(", was", " per call, was", 1)
    ranking = rank_gains if verdict == "improved" else rank
    causes = tuple(ranking(_what_is_timed(before), _what_is_timed(after)))
    return FileComparison(verdict, reason, {name: metric}, causes, _notes(before, after))


def _what_is_timed(recording: Recording) -> Profile:
    """Return the entries that the verdict's metric is made of, and the zones of a device log."""
    kinds = {"cpu": ("op", "python"), "tenstorrent": ("kernel", "span")}
    wanted = kinds.get(recording.device, ("kernel",))
    entries = tuple(entry for entry in recording.profile.entries if entry.kind in wanted)
    return replace(recording.profile, entries=entries)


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
