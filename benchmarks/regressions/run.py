"""Replay real regressions from public history, and print which were red and at which line.

    python -m benchmarks.regressions.run CLONES

CLONES is a folder with a clone of each repository in `cases.py`, under the repository's name. The
clones are only read. Their old commits need the packages in `requirements.txt`, so put those in a
folder of their own with `pip install --no-deps --target`, and name it in PYTHONPATH.
"""

import argparse
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tabulate import tabulate

from ..harness import Project
from .cases import REGRESSIONS, TENSORDICT, Regression

TEST = """import torch
import workloads


def test_replay(spyre_profile):
    torch.manual_seed(0)
    spyre_profile.measure(workloads.{0.workload}(), grad={0.grad})
"""
HEADERS = ["Workload", "Commit", "Plain stopwatch", "Verdict", "First line", "Right"]


def unpack(case: Regression, revision: str, clones: Path, project: Project) -> None:
    """Commit the library's package, as it was at `revision`, to the scratch project."""
    package = project.folder / case.package
    shutil.rmtree(package, ignore_errors=True)
    clone = clones / case.repository.partition("/")[2]
    archive = subprocess.check_output(["git", "-C", clone, "archive", revision, case.package])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(project.folder)
    if case.repository == TENSORDICT:  # Its small C extension is borrowed from the released wheel.
        shutil.copy(Path(importlib.util.find_spec("tensordict").origin).with_name("_C.so"), package)
    project.commit()


def stopwatch(case: Regression, project: Project, variables: dict[str, str]) -> list[float]:
    """Return a call's milliseconds and the megabytes that it keeps, measured without the plugin."""
    command = [sys.executable, "workloads.py", case.workload, str(case.grad)]
    printed = subprocess.check_output(command, cwd=project.folder, env=os.environ | variables)
    return [float(word) for word in printed.split()[-2:]]


def replay(case: Regression, clones: Path, folder: Path, mode: str) -> list[str]:
    """Gate the bad commit against the good one, and return the table's row."""
    project = Project(folder)
    shutil.copy(Path(__file__).with_name("workloads.py"), folder)
    (folder / "test_replay.py").write_text(TEST.format(case))
    paths = [str((folder / case.package).parent), os.environ.get("PYTHONPATH", "")]
    variables = {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    options = {"work-only": ["--spyre-work-only"], "against": ["--spyre-against=HEAD^"]}
    options = ["test_replay.py", *options.get(mode, [])]
    good, bad = case.good_and_bad

    unpack(case, good, clones, project)
    good_ms, good_mb = stopwatch(case, project, variables)
    if mode != "against":
        project.ours("record", *options, "--spyre-baseline-update", **variables)
    unpack(case, bad, clones, project)
    bad_ms, bad_mb = stopwatch(case, project, variables)
    (result,), _ = project.ours("gate", *options, **variables)

    if result["verdict"] == "error":
        raise RuntimeError((folder / "log.txt").read_text())
    kept = f", keeps {bad_mb - good_mb:.2f} MB a call" if bad_mb - good_mb > 0.02 else ""
    red_by = [name for name, m in result["metrics"].items() if m.get("verdict") == "regressed"]
    first = next((cause["source"] for cause in result["causes"] if cause.get("source")), "")
    return [
        case.workload,
        f"{case.repository.partition('/')[2]} {case.brought_by or f'{case.fixed_by}, undone'}",
        f"{bad_ms / good_ms:.1f}x{kept}",
        f"regressed: {', '.join(red_by)}" if red_by else result["verdict"],
        Path(first).name,
        "yes" if red_by and case.is_guilty(first) else "no",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("workloads", nargs="*", help="replay only these")
    parser.add_argument("--mode", choices=["work-only", "timed", "against"], default="work-only")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and keep every result")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        top = (args.keep or Path(scratch)).resolve()
        rows = [
            replay(case, args.clones, top / case.workload, args.mode)
            for case in REGRESSIONS
            if case.workload in args.workloads or not args.workloads
        ]
    print(tabulate(rows, HEADERS, tablefmt="github"))
    red = sum(row[3].startswith("regressed") for row in rows)
    right = sum(row[5] == "yes" for row in rows)
    print(f"\nOf {len(rows)}, {red} were `regressed`, and {right} had a guilty line first.")
