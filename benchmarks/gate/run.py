"""False alarms, detection and time of the stopwatch, beside pytest-benchmark, on real processes.

    python -m benchmarks.gate.run

Takes up to two hours, and needs the machine to itself. Tune with `--set tuning`, and publish only
from the default set. `--only` picks rows.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from ..harness import Project, neighbour
from .workloads import SETS

HERE = Path(__file__).parent
PEER_TOLERANCE = 0.10


@dataclass
class Row:
    """One scenario. `repeats` is for each workload, thread count and recording."""

    mode: str
    busy: bool
    slowdown: float
    repeats: int
    every: int = 1
    verdicts: Counter[str] = field(default_factory=Counter)
    misses: Counter[str] = field(default_factory=Counter)
    peer: list[bool] = field(default_factory=list)
    seconds: float = 0.0
    peer_seconds: float = 0.0

    @property
    def name(self) -> str:
        """As --only takes it."""
        recurring = f"-every{self.every}" * (self.every > 1)
        return (
            f"{self.mode}-{'busy' if self.busy else 'quiet'}-{self.slowdown * 100:.0f}{recurring}"
        )


ROWS = [
    Row("stored", False, 0, 4),
    Row("stored", False, 0.2, 2),
    Row("stored", False, 0.2, 1, every=10),
    Row("stored", True, 0, 2),
    Row("against", True, 0, 1),
    Row("against", True, 0.2, 1),
    Row("compare", False, 0.03, 1),
]


class Bench(Project):
    """A git repository that holds the suite."""

    def __init__(self, folder: Path, kinds: list[str]) -> None:
        super().__init__(folder)
        self._kinds, self._medians = " ".join(kinds), {}
        shutil.copy(HERE / "workloads.py", folder)
        shutil.copy(HERE / "suite.py", folder / "test_suite.py")
        (folder / "slowdown.txt").write_text("0 1")
        self.commit()

    def record(self) -> None:
        """New baselines for both tools. Each repeat of a workload shares its baseline."""
        (self.folder / "slowdown.txt").write_text("0 1")
        suite = {"REPEATS": 1, "KINDS": self._kinds}
        self._medians = self.peer("-k", "test_peer", **suite)[0]
        self.ours("record", "-k", "test_gate", "--spyre-baseline-update", **suite)
        self.share_baselines("-0]", [f"-{n}]" for n in range(1, max(row.repeats for row in ROWS))])

    def play(self, row: Row) -> None:
        """One pytest run for each tool."""
        (self.folder / "slowdown.txt").write_text(f"{row.slowdown} {row.every}")
        suite = {"REPEATS": row.repeats, "KINDS": self._kinds}
        options = ["-k", "test_compare" if row.mode == "compare" else "test_gate"]
        if row.mode == "against":  # The change is not to the compiler, so its cache may be shared.
            options += ["--spyre-against=HEAD", "--spyre-compile-cache=shared"]
        with neighbour(busy=row.busy):
            found, seconds = self.ours(row.name, *options, **suite)
            row.seconds += seconds
            for result in found:
                row.verdicts[verdict := _verdict(result)] += 1
                if verdict != ("regressed" if row.slowdown else "ok"):
                    row.misses[result["test"].partition("[")[2].rpartition("-")[0]] += 1
            if row.mode == "stored":
                medians, seconds = self.peer("-k", "test_peer", **suite)
                row.peer_seconds += seconds
                row.peer += [
                    median > (1 + PEER_TOLERANCE) * self._medians[f"{case[:-1]}0"]
                    for case, median in medians.items()
                ]


def _verdict(result: dict) -> str:
    """For compare(), `regressed` stands for an interval that excludes no change."""
    if speedup := result["metrics"].get("speedup"):
        low, high = speedup["interval"]
        return "ok" if low <= 1 <= high else "regressed"
    return result["verdict"]


def table(rows: list[Row]) -> str:
    """Counts, and whole-process seconds for each verdict."""
    kinds, cells = ("regressed", "inconclusive", "ok"), []
    for row in rows:
        counts, total = row.verdicts, row.verdicts.total()
        other = ", ".join(f"{n} {verdict}" for verdict, n in counts.items() if verdict not in kinds)
        peer = [sum(row.peer), row.peer_seconds / len(row.peer)] if row.peer else []
        cells.append([row.name, total, *map(counts.get, kinds), other, row.seconds / total, *peer])
    headers = ["row", "verdicts", *kinds, "other", "s each", "peer fails", "peer s each"]
    return tabulate(cells, headers, "github", floatfmt=".2f")


def main() -> None:
    """Rows that need no baseline run for half as many rounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes, such as stored-quiet")
    parser.add_argument("--set", default="published", choices=SETS)
    parser.add_argument("--recordings", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="work here, and keep every result")
    args = parser.parse_args()
    rows = [row for row in ROWS if row.name.startswith(tuple(args.only))]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.keep or Path(scratch), [kind.__name__ for kind in SETS[args.set]])
        for number in range(args.recordings):
            if any(row.mode == "stored" for row in rows):
                bench.record()
            for row in (row for row in rows if row.mode == "stored" or number % 2 == 0):
                bench.play(row)
            print(f"After {number + 1} of {args.recordings}:", table(rows), sep="\n", flush=True)
    for row in rows:
        print(f"Misses of {row.name}, by workload and threads:", dict(row.misses.most_common()))


if __name__ == "__main__":
    main()
