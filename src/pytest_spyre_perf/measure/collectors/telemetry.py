"""This module runs aiu-smi, Spyre's monitoring tool, while the workload is traced."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ...model import Telemetry
from ...system.clock import CLOCK
from ...system.processes import start, stop
from ...text.errors import InputError
from ...traces.read.aiu_smi import read_telemetry

LOAD_S = 2.0
"""The card is kept busy for this long, since aiu-smi stamps its rows in whole seconds."""

_START_S = 10.0
_PID_FOLDER = Path("/var/run/aiu-smi")


@dataclass
class Monitor:
    """A monitor holds the rows that aiu-smi printed, or notes on why there are none."""

    running: bool = False
    trace_start_s: float = 0.0
    rows: tuple[Telemetry, ...] = ()
    notes: list[str] = field(default_factory=list)


def obstacle() -> str | None:
    """Say why aiu-smi cannot start here, if it cannot."""
    if not shutil.which("aiu-smi"):
        return "aiu-smi is not on PATH; run `pip install ibm-aiu-smi`"
    if os.environ.get("PCIDEVICE_IBM_COM_AIU_PF"):
        return None
    size = os.environ.get("AIU_WORLD_SIZE", "")
    if not size.isdigit():
        return "set PCIDEVICE_IBM_COM_AIU_PF, or AIU_WORLD_SIZE and AIU_WORLD_RANK_0, for aiu-smi"
    ranks = (f"AIU_WORLD_RANK_{rank}" for rank in range(int(size)))
    missing = next((name for name in ranks if not os.environ.get(name)), None)
    return f"set {missing} to that card's PCI address, for aiu-smi" if missing else None


@contextmanager
def monitored(log: Path) -> Iterator[Monitor]:
    """Run aiu-smi meanwhile. Any trouble becomes a note, since telemetry is never gated."""
    monitor = Monitor()
    if why := obstacle():
        monitor.notes.append(f"no telemetry: {why}")
        yield monitor
        return
    errors = log.with_suffix(".err")
    with log.open("wb") as out, errors.open("wb") as err:
        # The text form is used because aiu-smi's CSV prints 0 for a counter that is off.
        process = start(
            ["aiu-smi", "dmon", "-g", "A", "-d", "0.25", *_pid_file(log)],
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        try:
            deadline = CLOCK.seconds() + _START_S
            while process.poll() is None and CLOCK.seconds() < deadline:
                if re.search(rb"ID\s+Date", log.read_bytes()):  # A warning may come before it.
                    break
                time.sleep(0.02)
            monitor.running = process.poll() is None
            yield monitor
        finally:
            stop(process, grace_s=2)
    try:
        rows = read_telemetry(log.read_bytes(), "aiu-smi's output")
    except InputError as error:
        said = errors.read_text(errors="replace") or log.read_text(errors="replace")
        monitor.notes.append(f"no telemetry: {error}; it ended with {said.strip()[-200:]!r}")
        return
    monitor.rows = tuple(replace(row, time_s=row.time_s - monitor.trace_start_s) for row in rows)
    if not any("power_w" in row.values for row in rows):
        monitor.notes.append(
            "aiu-smi saw no counters; enable them for the tests with SENLIB_DEVEL_CONFIG_FILE "
            "(PF mode) or AIUPTI_ENABLE_METRICS=true (VF mode)"
        )


def _pid_file(log: Path) -> list[str]:
    """Name a writable pid file, without which aiu-smi samples only once a second in VF mode."""
    if os.access(_PID_FOLDER if _PID_FOLDER.exists() else _PID_FOLDER.parent, os.W_OK):
        return []
    own = str(log.with_suffix(".pid"))  # aiu-smi's script would split a path at its spaces.
    return ["--pid-file-path", own if " " not in own else f"/tmp/aiu-smi-{os.getpid()}.pid"]
