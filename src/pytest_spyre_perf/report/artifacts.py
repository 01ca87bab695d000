"""The files that are attached to a result."""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from ..model import SLOW, Reading, Result
from ..system.files import write_atomically
from ..text.errors import InputError
from ..text.privacy import without_credentials, without_folders
from ..traces.read.repair import repaired
from .tables import leak_table, op_table, plan_diff, plan_table, stage_table, work_table
from .text import GENERATED_CODE

if TYPE_CHECKING:
    from ..gate.evidence import Evidence

_HOST = re.compile(r'("(?:host_?name|host|user)"\s*:\s*)"[^"]*"')
_ACELYZER_S = 120
_ACELYZER = "import sys; from acelyzer.acelyzer import main; sys.exit(main())"


def save(
    folder: Path,
    result: Result,
    reading: Reading,
    evidence: "Evidence",
    base: Reading | None,
    rank: int | None,
    root: Path,
) -> tuple[list[Path], list[str]]:
    """Return the paths written, and notes on what could not be. The verdict stands either way."""
    paths: list[Path] = []
    notes: list[str] = []
    try:
        for name, data in _contents(result, reading, evidence, base, rank):
            write_atomically(folder / name, _anonymous(data, root))
            paths.append(folder / name)
        slow = result.verdict in ("regressed", "over-budget")
        if reading.trace and result.device == "spyre" and slow and not rank:
            for name, data in _analysed(paths[0], notes):
                write_atomically(folder / name, data)
                paths.append(folder / name)
    except OSError as error:
        notes.append(
            f"artifacts could not be saved in {folder}: {error.strerror}; choose a writable folder "
            "with --spyre-artifacts"
        )
    except InputError as error:
        notes.append(f"no trace is attached: {error}")
    return paths, notes


def traces_of_ranks(folder: Path, count: int) -> list[Path]:
    """Return the path at which each of torchrun's ranks saves its own trace."""
    return [folder / _trace_name(rank) for rank in range(count)]


def link(path: Path, page: Path) -> str:
    """Return a relative link, so that `page` and its artifacts can be moved together."""
    # Quoting takes the colon out of anything that could be read as a scheme.
    return quote(os.fsencode(os.path.relpath(path, page.parent)))


def _trace_name(rank: int | None) -> str:
    return "steady.pt.trace.json" if rank is None else f"steady.rank{rank}.pt.trace.json"


def _contents(
    result: Result, reading: Reading, evidence: "Evidence", base: Reading | None, rank: int | None
) -> Iterator[tuple[str, bytes]]:
    if reading.trace:
        yield _trace_name(rank), repaired(Path(reading.trace).read_bytes())
    if rank:
        return
    if base and base.trace:
        yield "base.pt.trace.json", repaired(Path(base.trace).read_bytes())
    if evidence.profile:
        yield "ops.txt", op_table(evidence.profile).encode()
    if (compared := evidence.compared_work) and compared.plan_changed:
        yield "plan.diff", plan_diff(compared).encode()
    for prefix, side in (("", reading), ("base_", base)):
        for file in map(Path, side.generated_code if side else ()):
            yield f"{GENERATED_CODE}/{prefix}{file.name}", file.read_bytes()
    if evidence.work and evidence.work.plan:
        yield "plan.txt", plan_table(evidence.work).encode()
    elif evidence.work and evidence.work.ops:
        yield "work.txt", work_table(evidence.work).encode()
    if evidence.leaking_lines:
        yield "leak.txt", leak_table(evidence.leaking_lines).encode()
    compiled, metric = [run.compilation for run in evidence.runs], result.metrics.get("compile")
    if metric and (metric.verdict in SLOW or any(each and each.passes_s for each in compiled)):
        before = evidence.baseline.compilation if evidence.baseline else None
        yield "compile.txt", stage_table(next(filter(None, compiled)), before).encode()
    for file in map(Path, reading.files):
        yield file.name, file.read_bytes()


def _anonymous(data: bytes, root: Path) -> bytes:
    """A trace names its host and its own path, and with stacks the path of every source file."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.compress(_anonymous(gzip.decompress(data), root), 1)
    text = data.decode(errors="surrogateescape").replace(f"{root}{os.sep}", "")
    text = _HOST.sub(r'\1""', without_folders(without_credentials(text)))
    return text.encode(errors="surrogateescape")


def _analysed(trace: Path, notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield acelyzer's version of a Spyre trace and its checks, if acelyzer is installed."""
    if not util.find_spec("acelyzer"):
        return
    with tempfile.TemporaryDirectory() as folder:
        content = json.loads(trace.read_bytes())
        content.setdefault("deviceProperties", [])  # acelyzer knows a torch trace by this key.
        for event in content["traceEvents"]:
            if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
                event.setdefault("args", {}).setdefault("correlation", 0)  # acelyzer needs one.
        Path(folder, "trace.json").write_text(json.dumps(content))
        for name, flags in (("acelyzer.json", []), ("acelyzer-checks.json", ["-V"])):
            command = [sys.executable, "-c", _ACELYZER, "-i", "trace.json", "-o", name, *flags]
            try:
                done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_ACELYZER_S)
            except subprocess.TimeoutExpired:
                notes.append(f"acelyzer was stopped after {_ACELYZER_S} s")
                return
            if not Path(folder, name).exists():
                said = (done.stdout + done.stderr).decode(errors="replace").strip()[-200:]
                notes.append(f"acelyzer wrote no {name}; it ended with {said!r}")
                return
            yield name, Path(folder, name).read_bytes()
