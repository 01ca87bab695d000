"""False alarms, detection and time of the gate, beside pytest-benchmark, on real processes.

    python benchmarks/gate/run.py

Takes about two hours, and needs the machine to itself. `--only` picks scenarios; `--scale 0.2`
is a quick look.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace
from tabulate import tabulate
from workloads import KINDS

from pytest_spyre_perf.baselines.store import Store

HERE = Path(__file__).parent
REPEATS = 8
"""The most times that one pytest run repeats a workload. A quiet run takes half as many."""

PEER_TOLERANCE = 0.10
NEIGHBOUR = """
import numpy as np
a, big = np.random.rand(256, 256), np.random.rand(4_000_000)
while True:
    a @ a, big + 1
"""


@dataclass
class Scenario:
    """One row of the table."""

    mode: str
    busy: bool
    slowdown: float
    wanted: int
    verdicts: Counter[str] = field(default_factory=Counter)
    misses: Counter[str] = field(default_factory=Counter)
    peer: list[bool] = field(default_factory=list)
    seconds: float = 0.0
    peer_seconds: float = 0.0

    @property
    def name(self) -> str:
        """As --only takes it."""
        return f"{self.mode}-{'busy' if self.busy else 'quiet'}-{self.slowdown * 100:.0f}"


def scenarios() -> list[Scenario]:
    """Unchanged code needs more verdicts, because its errors are rarer."""
    return [
        Scenario(mode, busy, slowdown, 60 if slowdown or mode == "compare" else 200)
        for mode, busy, slowdowns in (
            ("stored", False, (0, 0.2, 0.3)),
            ("stored", True, (0, 0.5)),
            ("compare", False, (0, 0.03)),
            ("against", True, (0, 0.1)),
        )
        for slowdown in slowdowns
    ]


class Bench:
    """A git repository that holds the suite."""

    def __init__(self, folder: Path, kinds: list[str]) -> None:
        self.folder, self.kinds = folder, kinds
        self._runs = 0
        self._medians: dict[str, float] = {}
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE / "workloads.py", folder)
        shutil.copy(HERE / "suite.py", folder / "test_suite.py")
        (folder / "slowdown.txt").write_text("0")
        (folder / "pytest.ini").write_text("[pytest]\nspyre_keep_compiled = true\n")
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Suite", "--allow-empty"]):
            subprocess.run([*git, *command], cwd=folder, check=True)

    def record(self) -> None:
        """New baselines for both tools. Each repeat of a workload shares its baseline."""
        (self.folder / "slowdown.txt").write_text("0")
        self._medians = self._peer(1)[0]
        found, _ = self._ours("record", "test_gate", 1, "--spyre-baseline-update")
        print("recorded:", Counter(result["verdict"] for result in found), flush=True)
        store = Store(self.folder / "baselines")
        for baseline in [store.read(path) for path in store.files()]:
            for repeat in range(1, REPEATS) if baseline.test.endswith("-0]") else ():
                store.save(replace(baseline, test=f"{baseline.test[:-2]}{repeat}]"))

    def play(self, scenario: Scenario, wanted: int) -> None:
        """One pytest run for each tool."""
        (self.folder / "slowdown.txt").write_text(str(scenario.slowdown))
        missing = wanted - scenario.verdicts.total()
        repeats = math.ceil(missing / (2 * len(self.kinds)))
        repeats = min(repeats, REPEATS if scenario.busy else REPEATS // 2)
        test = "test_compare" if scenario.mode == "compare" else "test_gate"
        # The change is not to the compiler, so its cache may be shared.
        against = ["--spyre-against=HEAD", "--spyre-tolerance=5%", "--spyre-compile-cache=shared"]
        with neighbour(busy=scenario.busy):
            options = against if scenario.mode == "against" else []
            found, seconds = self._ours(scenario.name, test, repeats, *options)
            scenario.verdicts.update(_verdict(result) for result in found)
            right = ("regressed",) if scenario.slowdown else ("ok", "improved")
            cases = (r["test"].partition("[")[2] for r in found if _verdict(r) not in right)
            scenario.misses.update(case.rpartition("-")[0] for case in cases)
            scenario.seconds += seconds
            if scenario.mode == "stored":
                medians, seconds = self._peer(repeats)
                scenario.peer_seconds += seconds
                scenario.peer += [
                    median > (1 + PEER_TOLERANCE) * self._medians[f"{case[:-1]}0"]
                    for case, median in medians.items()
                ]

    def _ours(self, name: str, test: str, repeats: int, *options: str) -> tuple[list[dict], float]:
        self._runs += 1
        report = self.folder / "results" / f"{name}.{self._runs}.json"
        plugin = "pytest_spyre_perf.plugin"
        seconds = self._pytest(plugin, test, repeats, f"--spyre-json={report}", *options)
        results = json.loads(report.read_text())["results"]
        if len(results) != 2 * len(self.kinds) * repeats:
            sys.exit(f"results are missing; see {self.folder / 'log.txt'}")
        return results, seconds

    def _peer(self, repeats: int) -> tuple[dict[str, float], float]:
        plugin = "pytest_benchmark.plugin"
        seconds = self._pytest(plugin, "test_peer", repeats, "--benchmark-save=run")
        saved = max((self.folder / ".benchmarks").rglob("*_run.json"))
        found = json.loads(saved.read_text())["benchmarks"]
        return {each["param"]: each["stats"]["median"] for each in found}, seconds

    def _pytest(self, plugin: str, test: str, repeats: int, *options: str) -> float:
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": ""}
        env |= {"REPEATS": str(repeats), "KINDS": " ".join(self.kinds)}
        command = [sys.executable, "-m", "pytest", "-q", "-p", plugin, "-k", test, *options]
        start = time.perf_counter()
        with (self.folder / "log.txt").open("a") as log:
            subprocess.run(command, cwd=self.folder, env=os.environ | env, stdout=log, stderr=log)
        return time.perf_counter() - start


@contextmanager
def neighbour(*, busy: bool) -> Iterator[None]:
    """A process that keeps one CPU and the memory bus busy."""
    command = [sys.executable, "-c", NEIGHBOUR if busy else ""]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        try:
            yield
        finally:
            process.kill()


def _verdict(result: dict) -> str:
    """For compare(), `regressed` stands for an interval that excludes no change."""
    if speedup := result["metrics"].get("speedup"):
        low, high = speedup["interval"]
        return "ok" if low <= 1 <= high else "regressed"
    return result["verdict"]


def table(rows: list[Scenario]) -> str:
    """Counts, and whole-process seconds for each verdict."""
    headers = ["scenario", "verdicts", "regressed", "inconclusive", "other", "s each"]
    cells = []
    for row in (row for row in rows if row.verdicts):
        counts, total = row.verdicts, row.verdicts.total()
        passed = ("regressed", "inconclusive", "ok")
        other = ", ".join(
            f"{n} {verdict}" for verdict, n in counts.items() if verdict not in passed
        )
        peer = [sum(row.peer), row.peer_seconds / len(row.peer)] if row.peer else []
        ours = [counts["regressed"], counts["inconclusive"], other, row.seconds / total]
        cells.append([row.name, total, *ours, *peer])
    return tabulate(cells, [*headers, "peer regressed", "peer s each"], "github", floatfmt=".2f")


def main() -> None:
    """Half of each scenario runs against a first recording, and half against a second."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes, such as stored-quiet")
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the verdicts")
    parser.add_argument("--recordings", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="work here, and keep every result")
    args = parser.parse_args()
    rows = [row for row in scenarios() if row.name.startswith(tuple(args.only))]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.keep or Path(scratch), args.kinds)
        for part in range(1, args.recordings + 1):
            if any(row.mode == "stored" for row in rows):
                bench.record()
            for row in rows:
                wanted = math.ceil(row.wanted * args.scale * part / args.recordings)
                while row.verdicts.total() < wanted:
                    bench.play(row, wanted)
                    print(row.name, dict(row.verdicts), f"{row.seconds:.0f} s", flush=True)
    print(table(rows))
    for row in rows:
        print(f"Misses of {row.name}, by workload and threads:", dict(row.misses.most_common()))


if __name__ == "__main__":
    main()
