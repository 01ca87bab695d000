"""A recorded file as a run, so that it is judged as a measurement is."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

from msgspec.structs import replace

from ..importers.peers import PeerBenchmark
from ..importers.results import few_samples
from ..model import Environment, Process, Reading, Run
from ..rules.metrics import DEVICE, WALL
from ..rules.thresholds import Thresholds
from ..stats.series import exactly, summarise
from ..traces.parts import part_series
from ..traces.recording import Recording


def from_recording(
    recording: Recording,
    path: Path,
    thresholds: Thresholds,
    parts: Sequence[str] = (),
    machine: str | None = None,
) -> Reading:
    """Read device time per call from a trace, or host time as `wall` if it has only the CPU."""
    profile, on_cpu = recording.profile, recording.device == "cpu"
    samples = recording.host_samples_ms if on_cpu else profile.device_samples_ms
    metrics = part_series(profile, parts)
    if samples and not profile.loss:
        # Where most calls launch nothing, only the mean says what a call costs.
        samples = samples if median(samples) else (fmean(samples),)
        metrics[WALL if on_cpu else DEVICE] = summarise(samples, thresholds)
    if profile.memory_mb is not None:
        metrics["memory"] = exactly(profile.memory_mb)
    hardware = {"card": recording.hardware} if recording.hardware else {}
    empty = not any(samples) and not profile.loss
    run = Run(
        Process(metrics),
        Environment(recording.device, hardware, {"source": "file"}, {}, machine),
        inputs="",
        device_source=None if on_cpu else "traced",
        profile=profile,
        samples_ms=samples[:200] if on_cpu else (),
        unfit=f"{path.name} has no kernel or op records to compare" if empty else None,
        notes=profile.warnings,
    )
    return Reading(run, files=(str(path),), timeline=recording.timeline)


def from_import(benchmark: PeerBenchmark, tool: str, machine: str | None) -> Reading:
    """Turn one benchmark of another tool's results into a run."""
    run = Run(
        Process(benchmark.metrics),
        replace(benchmark.environment, machine=machine),
        inputs="",
        device_source="traced" if DEVICE in benchmark.metrics else None,
        error=benchmark.error and f"in {tool}: {benchmark.error}",
        notes=few_samples(benchmark),
    )
    return Reading(run)
