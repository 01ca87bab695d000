"""Getting a trace that can be trusted, and keeping the best one."""

from pathlib import Path

from msgspec.structs import replace

from ..model import Profile, Reading, Run, Telemetry
from ..rules.thresholds import THRESHOLDS
from ..stats.recurring import split
from ..system.clock import CLOCK
from ..system.paths import lack_of_space, portable
from ..text.errors import InputError
from ..traces.calls.loss import LOST_START
from ..traces.recording import Recording, load_profile
from .collectors.device_warnings import DeviceWarnings
from .collectors.profiler import steps_for
from .collectors.provenance import with_provenance
from .collectors.telemetry import LOAD_S, monitored
from .instruments import Instruments, repeating
from .interference import logs_quietened
from .workload import Workload

MOST_OPS = 25_000
"""In one trace. That is about 60 MB of JSON, and 0.5 GB while the profiler holds it."""


class Tracing:
    """The traced passes of one workload."""

    def __init__(
        self, instruments: Instruments, workload: Workload, warnings: DeviceWarnings
    ) -> None:
        self._instruments, self._workload, self._warnings = instruments, workload, warnings
        self._best: Recording | None = None
        self._path: Path | None = None
        self._passes = 0
        self.too_large = False
        self._telemetry: tuple[Telemetry, ...] = ()
        self._files: tuple[str, ...] = ()
        self._notes: list[str] = []

    @property
    def profile(self) -> Profile | None:
        """Of the best pass so far."""
        return self._best.profile if self._best else None

    @property
    def notes(self) -> list[str]:
        """What went wrong."""
        return [*self._notes, *(self.profile.warnings if self.profile else ())]

    def reading(self, run: Run) -> Reading:
        """`run` with the best pass's files."""
        if self._best is None:
            return Reading(run)
        return Reading(run, str(self._path), self._files, self._best.timeline, self._telemetry)

    def capture(self, folder: Path, call_ms: float, size: int) -> None:
        """Trace once. Then again with fewer calls if records were lost, or with more if one call
        took longer on the device, to see whether that recurs."""
        instruments = self._instruments
        call_ms = instruments.agreed(call_ms)
        most = MOST_OPS // max(1, int(instruments.agreed(size)))
        steps, self.too_large = min(most, steps_for(call_ms, instruments.device)), not most
        if self.too_large:
            self._notes = [
                f"a call runs {size:,} ops, over the limit of {MOST_OPS:,} for a trace, so memory, "
                "kernels and parts were not measured; measure a shorter call for those"
            ]
            return
        instruments.progress("tracing")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(lack_of_space(folder) or f"{folder}: {error.strerror}") from None
        if instruments.telemetry and not self._passes:
            self._with_telemetry(folder, steps, call_ms)
        else:
            self._pass(folder, steps)
        while instruments.agreed(
            self._lost_its_start() and instruments.profiler.lengthen_lead_in()
        ):
            self._pass(folder, steps)
        if instruments.agreed(bool(self.profile and self.profile.loss)):
            self._pass(folder, max(1, steps // 4))
        elif instruments.agreed(self._has_long_call()):
            self._pass(folder, min(most, 4 * steps))

    def _lost_its_start(self) -> bool:
        loss = self.profile and self.profile.loss
        return bool(loss and self.profile and (LOST_START in loss or not self.profile.kernels))

    def _has_long_call(self) -> bool:
        times = self.profile.device_samples_ms if self.profile else ()
        return bool(times) and split(times)[1].undecided > THRESHOLDS.worth_waiting * sum(times)

    def _with_telemetry(self, folder: Path, steps: int, call_ms: float) -> None:
        instruments, log = self._instruments, folder / "aiu-smi.log"
        with monitored(log) as monitor:
            if instruments.agreed(monitor.running):
                with repeating():
                    for _ in range(min(10**6, int(LOAD_S * 1e3 / max(call_ms, 1e-3)))):
                        self._workload.call()
                        if instruments.device.synchronize:
                            instruments.device.synchronize()
            monitor.trace_start_s = CLOCK.epoch_s()
            self._pass(folder, steps)
        self._telemetry, self._files = monitor.rows, (str(log),) if monitor.rows else ()
        self._notes += monitor.notes

    def _pass(self, folder: Path, steps: int) -> None:
        instruments = self._instruments
        self._passes += 1
        path = folder / f"{self._passes}.json"
        with self._warnings.counting(steps), logs_quietened(repeated=True):
            instruments.profiler.trace(self._workload, steps, path, stacks=instruments.stacks)
        if compiled := instruments.watch.poll():
            self._notes.append(f"recompiled in the traced pass: {compiled[0]}")
        try:
            recording = load_profile(path)
        except InputError as error:
            said = str(error).replace(str(path), "the profiler's export")
            cause = lack_of_space(folder) or said
            self._notes.append(f"the traced pass gave no trace: {cause}")
            return
        entries = tuple(
            replace(entry, source=_portable(entry.source, instruments.root))
            if entry.source
            else entry
            for entry in recording.profile.entries
        )
        entries, note = with_provenance(
            entries, recording.launched, instruments.root, instruments.core_mhz
        )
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
