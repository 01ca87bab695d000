"""This instrument traces a few calls with the profiler, for ops, memory and kernel time."""

from collections.abc import Iterator
from pathlib import Path

import torch
from msgspec.structs import replace

from ...devices.spyre import tracing_remedy
from ...model import Profile, Reading, Telemetry
from ...rules.metrics import DEVICE, WALL
from ...stats.recurring import split
from ...stats.series import exactly, summarise
from ...system.clock import CLOCK
from ...system.paths import lack_of_space, portable
from ...text.errors import InputError
from ...traces.calls.loss import LOST_START
from ...traces.parts import part_series
from ...traces.recording import Recording, load_profile
from ..collectors.profiler import steps_for
from ..collectors.provenance import with_provenance
from ..collectors.telemetry import LOAD_S, monitored
from ..interference import logs_quietened, repeating
from ..subject import Subject
from .base import Instrument, Order, added, launched_nothing

MOST_OPS = 25_000
"""A trace holds at most this many ops, which are 60 MB of JSON and 0.5 GB in the profiler."""


class Trace(Instrument):
    """The call may be traced several times, and the best pass is kept."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._best: Recording | None = None
        self._path: Path | None = None
        self._passes = 0
        self._too_large = False
        self._telemetry: tuple[Telemetry, ...] = ()
        self._files: tuple[str, ...] = ()
        self._notes: list[str] = []

    @property
    def profile(self) -> Profile | None:
        """Return the op table of the best pass so far."""
        return self._best.profile if self._best else None

    def read(self, reading: Reading, order: Order) -> Reading:
        run = reading.run
        if WALL not in run.timings.metrics:
            return reading
        self._capture(
            order.folder, run.timings.metrics[WALL].value, run.work.size if run.work else 0
        )
        reading = added(reading, notes=self._remarks(), too_large=self._too_large)
        if self._best is None:
            return reading
        profile, error = self._best.profile, run.error
        figures = part_series(profile, order.parts)
        if profile.memory_mb is not None:
            figures["memory"] = exactly(profile.memory_mb)
        if run.device_source == "traced" and not profile.loss:
            if profile.device_samples_ms:
                figures[DEVICE] = summarise(profile.device_samples_ms, self.bench.thresholds)
            if not (profile.kernels or profile.transfers):
                error = error or launched_nothing(self.bench.device)
        return replace(
            added(reading, figures, profile.warnings, profile=profile, error=error),
            trace=str(self._path),
            files=(*reading.files, *self._files),
            timeline=self._best.timeline,
            telemetry=self._telemetry,
        )

    def _remarks(self) -> Iterator[str]:
        yield from self._notes
        device = self.bench.device
        if self.bench.device_source == "estimated":
            remedy = ""
            if said := self.bench.profiler.refusal:
                remedy = f"; its profiler said {said!r}"
            elif device.kind == "spyre":
                remedy = f"; to trace it, {tracing_remedy(torch.__version__)}"
            yield f"device time is estimated: this build cannot trace {device.label}{remedy}"

    def _capture(self, folder: Path, call_ms: float, size: int) -> None:
        """Trace once. Then again with fewer calls if records were lost, or with more if one call
        took longer on the device, to see whether that recurs."""
        bench = self.bench
        call_ms = bench.agreed(call_ms)
        most = MOST_OPS // max(1, int(bench.agreed(size)))
        steps, self._too_large = min(most, steps_for(call_ms, bench.device)), not most
        if self._too_large:
            self._notes = [
                f"a call runs {size:,} ops, over the limit of {MOST_OPS:,} for a trace, so memory, "
                "kernels and parts were not measured; measure a shorter call for those"
            ]
            return
        bench.progress("tracing")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(lack_of_space(folder) or f"{folder}: {error.strerror}") from None
        if bench.telemetry and not self._passes:
            self._with_telemetry(folder, steps, call_ms)
        else:
            self._pass(folder, steps)
        while bench.agreed(self._lost_its_start() and bench.profiler.lengthen_lead_in()):
            self._pass(folder, steps)
        if bench.agreed(bool(self.profile and self.profile.loss)):
            self._pass(folder, max(1, steps // 4))
        elif bench.agreed(self._has_long_call()):
            self._pass(folder, min(most, 4 * steps))

    def _lost_its_start(self) -> bool:
        loss = self.profile and self.profile.loss
        return bool(loss and self.profile and (LOST_START in loss or not self.profile.kernels))

    def _has_long_call(self) -> bool:
        times = self.profile.device_samples_ms if self.profile else ()
        if not times:
            return False
        _, long_calls = split(times, self.bench.thresholds)
        return long_calls.undecided > self.bench.thresholds.worth_waiting * sum(times)

    def _with_telemetry(self, folder: Path, steps: int, call_ms: float) -> None:
        bench, log = self.bench, folder / "aiu-smi.log"
        with monitored(log) as monitor:
            if bench.agreed(monitor.running):
                with repeating():
                    for _ in range(min(10**6, int(LOAD_S * 1e3 / max(call_ms, 1e-3)))):
                        self.subject.workload.call()
                        if bench.device.synchronize:
                            bench.device.synchronize()
            monitor.trace_start_s = CLOCK.epoch_s()
            self._pass(folder, steps)
        self._telemetry, self._files = monitor.rows, (str(log),) if monitor.rows else ()
        self._notes += monitor.notes

    def _pass(self, folder: Path, steps: int) -> None:
        bench = self.bench
        self._passes += 1
        path = folder / f"{self._passes}.json"
        with self.subject.warnings.counting(steps), logs_quietened(repeated=True):
            bench.profiler.trace(self.subject.workload, steps, path, stacks=bench.stacks)
        if compiled := bench.watch.poll():
            self._notes.append(f"recompiled in the traced pass: {compiled[0]}")
        try:
            recording = load_profile(path, thresholds=bench.thresholds)
        except InputError as error:
            said = str(error).replace(str(path), "the profiler's export")
            cause = lack_of_space(folder) or said
            self._notes.append(f"the traced pass gave no trace: {cause}")
            return
        entries = tuple(
            replace(entry, source=_portable(entry.source, bench.root)) if entry.source else entry
            for entry in recording.profile.entries
        )
        entries, note = with_provenance(entries, recording.launched, bench.root, bench.core_mhz)
        self._notes += [note] if note else []
        recording = replace(recording, profile=replace(recording.profile, entries=entries))
        if self._best is None or _flaws(recording) < _flaws(self._best):
            self._best, self._path = recording, path


def _flaws(recording: Recording) -> tuple[bool, int, float]:
    profile = recording.profile
    return profile.loss is not None, -len(profile.device_samples_ms), recording.profile.host_ms or 0


def _portable(source: str, root: Path) -> str:
    file, colon, line = source.rpartition(":")
    return portable(file, root) + colon + line
