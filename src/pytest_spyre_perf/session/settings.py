"""This module holds what the user chose for a run."""

from dataclasses import dataclass
from pathlib import Path

from ..rules.metrics import Mode
from ..rules.thresholds import DEFAULTS, Thresholds


@dataclass(frozen=True)
class Settings:
    """Each field is an option of the plugin, apart from `root`, `in_ci` and `thresholds`."""

    root: Path
    """Baselines are stored by a test's path from `root`, wherever pytest was started."""
    baseline_dir: Path
    artifacts: Path
    fail_on: tuple[str, ...] | None = None
    """None for `fail_on` means the default, which spares some results that were not compared."""
    baseline_update: bool = False
    tolerance: float = 0.10
    device: str = "auto"
    machine: str | None = None
    match_env: tuple[str, ...] = ()
    runs: int | None = None
    against: str | None = None
    base_setup: str | None = None
    base_python: str | None = None
    accept: tuple[str, ...] = ()
    max_time: float | None = None
    confirm_time: float | None = None
    run_timeout: float = 900.0
    keep_compiled: bool = False
    with_stack: bool = False
    work_only: bool = False
    compile_only: bool = False
    peaks: tuple[float, float] | None = None
    """`peaks` holds the device's limits in GFLOP/s and GB/s."""
    only: bool = False
    disable: bool = False
    traces: str = "failed"
    json: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    history: str | Path | None = None
    trend: str | Path | None = None
    benchmark: bool = False
    benchmark_json: Path | None = None
    """`benchmark_json` comes from pytest-benchmark's flag --benchmark-json."""
    telemetry: bool = False
    core_mhz: float | None = None
    quiet: bool = False
    in_ci: bool = False
    thresholds: Thresholds = DEFAULTS

    @property
    def mode(self) -> Mode:
        """Return the mode that the options ask for, which decides the instruments that are read."""
        if self.compile_only:
            return "compile"
        return "work" if self.work_only or self.device == "meta" else "timed"
