"""How often the gate fails, and how long it takes, beside pytest-benchmark, on real processes.

    python -m benchmarks.gate.run record FOLDER    # a few minutes
    python -m benchmarks.gate.run play FOLDER      # an hour later; 45 minutes a recording

It needs the machine to itself. Tune with `--set tuning`, and publish only from the default set.
"""

import argparse
import json
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from ..harness import Project, neighbour
from .workloads import SETS

HERE = Path(__file__).parent
PEER_TOLERANCE = 0.10
MOST_REPEATS = 4


@dataclass
class Row:
    """One scenario, which is played `runs` times for each recording."""

    shallow: bool
    busy: bool
    slowdown: float
    tests: int
    runs: int = 1
    verdicts: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)
    failed: list[bool] = field(default_factory=list)
    peer_failed: list[bool] = field(default_factory=list)
    seconds: float = 0.0
    peer_seconds: float = 0.0

    @property
    def name(self) -> str:
        """The row's name, as --only takes it."""
        clone, load = "shallow" if self.shallow else "full", "busy" if self.busy else "quiet"
        return f"{clone}-{load}-{self.slowdown * 100:.0f}-{self.tests}"


ROWS = [
    Row(False, False, 0, 50),
    Row(False, False, 0, 5, runs=3),
    Row(False, True, 0, 28),
    Row(False, False, 0.2, 28),
    Row(False, True, 0.2, 14),
    Row(False, True, 1.0, 14),
    Row(True, False, 0, 28),
    Row(True, True, 0, 14),
    Row(True, False, 0.2, 14),
    Row(True, True, 0.2, 14),
]


class Bench(Project):
    """A git repository that holds the suite."""

    def __init__(self, folder: Path, workloads: str) -> None:
        super().__init__(folder)
        self._suite = {"SET": workloads, "REPEATS": MOST_REPEATS}
        if not (folder / ".git").exists():
            for name in ("workloads.py", "slowdown.py"):
                shutil.copy(HERE / name, folder)
            shutil.copy(HERE / "suite.py", folder / "test_suite.py")
            self.commit()

    def record(self) -> None:
        """Commit baselines for both tools. Each repeat of a workload shares its baseline."""
        once = self._suite | {"REPEATS": 1}
        medians = self.peer("-k", "test_peer", **once)[0]
        (self.folder / "medians.json").write_text(json.dumps({"at": time.time(), **medians}))
        self.ours("record", "-k", "test_gate", "--spyre-baseline-update", **once)
        self.share_baselines("-0]", [f"-{n}]" for n in range(1, MOST_REPEATS)])
        self.commit()

    def pull_request(self, row: Row) -> "Bench":
        """A clone with one more commit, which edits the slowdown's file."""
        edited, shallow = (self.folder.with_name(name) for name in ("edited", "shallow"))
        for folder in (edited, shallow):
            shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["git", "clone", "-q", self.folder, edited], check=True)
        file = edited / "slowdown.py"
        file.write_text(file.read_text().replace("= 0.0\n", f"= {row.slowdown:.2f}\n"))
        Project(edited).commit()
        subprocess.run(["git", "clone", "-q", "--depth=1", edited.as_uri(), shallow], check=True)
        return Bench(shallow if row.shallow else edited, str(self._suite["SET"]))

    def play(self, row: Row) -> None:
        """One pytest run for each tool."""
        suite = self._suite | {"MOST": row.tests}
        before = json.loads((self.folder / "medians.json").read_text())
        with neighbour(busy=row.busy):
            found, seconds = self.ours(row.name, "-k", "test_gate", **suite)
            medians, peer_seconds = self.peer("-k", "test_peer", **suite)
        row.seconds, row.peer_seconds = row.seconds + seconds, row.peer_seconds + peer_seconds
        for result in found:
            row.verdicts[result["verdict"]] += 1
            row.failed.append(result["failed"])
            if result["failed"] != bool(row.slowdown):
                row.wrong[result["test"].partition("[")[2].rpartition("-")[0]] += 1
        for case, median in medians.items():
            row.peer_failed.append(median > (1 + PEER_TOLERANCE) * before[f"{case[:-1]}0"])


def table(rows: list[Row]) -> str:
    """Failures, and the seconds of whole pytest runs."""
    cells = [
        [
            row.name,
            len(row.failed),
            sum(row.failed),
            sum(row.peer_failed),
            row.seconds / len(row.failed),
            row.seconds / row.peer_seconds,
            dict(row.verdicts),
            dict(row.wrong),
        ]
        for row in rows
    ]
    headers = [
        "row",
        "tests",
        "fail",
        "peer fails",
        "s each",
        "times the peer",
        "verdicts",
        "wrong",
    ]
    return tabulate(cells, headers, "github", floatfmt=".2f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "play"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes, such as full-quiet")
    parser.add_argument("--set", default="published", choices=SETS)
    parser.add_argument("--recordings", type=int, default=3)
    args = parser.parse_args()
    rows = [row for row in ROWS if row.name.startswith(tuple(args.only))]
    for number in range(args.recordings):
        bench = Bench(args.folder.resolve() / f"recording-{number}", args.set)
        if args.action == "record":
            bench.record()
            continue
        age_s = time.time() - json.loads((bench.folder / "medians.json").read_text())["at"]
        for row in rows:
            for _ in range(row.runs):
                bench.pull_request(row).play(row)
        print(
            f"After recording {number + 1}, {age_s / 60:.0f} minutes old:",
            table(rows),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
