"""Getting a trace that can be trusted, and keeping the best one."""

from pathlib import Path

from msgspec.structs import replace

from ..clock import CLOCK
from ..errors import InputError
from ..model import Process, Profile, Reading, Run, Telemetry
from ..paths import portable
from ..traces.recording import Recording, load_profile
from .device_warnings import DeviceWarnings
from .meter import Meter, repeating
from .profiler import steps_for, trace
from .telemetry import LOAD_S, monitored
from .workload import Workload

_DISTURBED = 1.3
_WORTH_REPEATING_MS = 200.0


class Tracing:
    """The traced passes of one workload."""

    def __init__(self, meter: Meter, workload: Workload, warnings: DeviceWarnings) -> None:
        self._meter, self._workload, self._warnings = meter, workload, warnings
        self._best: Recording | None = None
        self._path: Path | None = None
        self._passes = 0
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

    def capture(self, folder: Path, timings: Process) -> None:
        """Trace once, and once more if records were lost or the machine was disturbed."""
        meter, call_ms = self._meter, timings.metrics["wall"].value
        call_ms = meter.agreed(call_ms)
        steps = steps_for(call_ms, meter.device)
        meter.progress("tracing")
        folder.mkdir(parents=True, exist_ok=True)
        if meter.telemetry and not self._passes:
            self._with_telemetry(folder, steps, call_ms)
            return
        canary_ms = self._pass(folder, steps)
        slow = canary_ms > _DISTURBED * timings.levels[0].canary_ms
        if meter.agreed(bool(self.profile and self.profile.loss)):
            self._pass(folder, max(1, steps // 4))
        elif meter.agreed(slow and call_ms < _WORTH_REPEATING_MS):
            self._pass(folder, steps)

    def _with_telemetry(self, folder: Path, steps: int, call_ms: float) -> None:
        meter, log = self._meter, folder / "aiu-smi.log"
        with monitored(log) as monitor:
            if meter.agreed(monitor.running):
                with repeating():
                    for _ in range(min(10**6, int(LOAD_S * 1e3 / max(call_ms, 1e-3)))):
                        self._workload.call()
                        if meter.device.synchronize:
                            meter.device.synchronize()
            monitor.trace_start_s = CLOCK.epoch_s()
            self._pass(folder, steps)
        self._telemetry, self._files = monitor.rows, (str(log),) if monitor.rows else ()
        self._notes += monitor.notes

    def _pass(self, folder: Path, steps: int) -> float:
        """Return the canary's time beside it."""
        meter = self._meter
        self._passes += 1
        path = folder / f"{self._passes}.json"
        with self._warnings.counting(steps):
            canary_ms = trace(
                self._workload, meter.device, steps, path, meter.canary, stacks=meter.stacks
            )
        if compiled := meter.watch.poll():
            self._notes.append(f"recompiled in the traced pass: {compiled[0]}")
        try:
            recording = load_profile(path)
        except InputError as error:
            cause = str(error).replace(str(path), "the profiler's export")
            self._notes.append(f"the traced pass gave no trace: {cause}")
            return canary_ms
        entries = tuple(
            replace(entry, source=_portable(entry.source, meter.root)) if entry.source else entry
            for entry in recording.profile.entries
        )
        recording = replace(recording, profile=replace(recording.profile, entries=entries))
        if self._best is None or _flaws(recording) < _flaws(self._best):
            self._best, self._path = recording, path
        return canary_ms


def _flaws(recording: Recording) -> tuple[bool, float]:
    return recording.profile.loss is not None, recording.profile.host_ms or 0


def _portable(source: str, root: Path) -> str:
    file, colon, line = source.rpartition(":")
    return portable(file, root) + colon + line
