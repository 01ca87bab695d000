"""What each probe and correction is worth: recorded processes, replayed with some switched off.

    python -m benchmarks.gate.ablate record FOLDER    # about 15 minutes
    python -m benchmarks.gate.ablate replay FOLDER

A replay plants a slowdown of 20% by scaling the recorded times.
"""

import argparse
import itertools
import math
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean, median

import msgspec
from msgspec.structs import replace
from tabulate import tabulate

from pytest_spyre_perf.model import Process
from pytest_spyre_perf.rules.thresholds import DEFAULTS
from pytest_spyre_perf.stats.turns import log_ratios
from pytest_spyre_perf.workers.on_demand import OnDemand
from pytest_spyre_perf.workers.pairs import Pairs
from pytest_spyre_perf.workers.protocol import Assignment
from pytest_spyre_perf.workers.worker import Invocation

from ..harness import neighbour
from .run import Bench
from .simulate import Trial
from .workloads import SETS

Recorded = dict[str, dict[str, list[list[Process]]]]
"""By kind of round, such as `pairs-busy`, and by test: each round's one process or two."""
PROBES = ("python", "ops", "arithmetic", "parallel", "parallel_multiply", "transfer")
ROWS: dict[str, Collection[str]] = {
    "nothing": (),
    "every probe": PROBES,
    **{probe: (probe,) for probe in PROBES},
}
"""The probes that each row switches off."""
BARE = """
import os
from types import SimpleNamespace
import numpy as np
from pytest_spyre_perf.measure.host import heap, scheduler

if os.environ["ARM"] == "bare":
    scheduler.Scheduler.move = scheduler.Scheduler.spread = lambda *_: None
    in_order = SimpleNamespace(default_rng=lambda: SimpleNamespace(permutation=np.arange))
    heap.np = SimpleNamespace(ctypeslib=np.ctypeslib, random=in_order)
"""
"""A conftest for the parts that act on the machine, which no replay could switch off."""
THREADED = ("matmul", "encoder", "convolution", "lookup", "stream")
ROUND = ("single-quiet",) * 3 + ("single-busy", "pairs-quiet", "pairs-busy")


def record(folder: Path, rounds: int = 3) -> None:
    """Single processes and pairs of unchanged code, quiet and busy, from the tuning set."""
    project = Bench(folder / "project", "tuning").folder
    (project / "conftest.py").write_text(BARE)
    tests = [
        f"test_suite.py::test_gate[{name}-{'default' if name in THREADED else 'one'}-0]"
        for name in (kind.__name__ for kind in SETS["tuning"])
    ]
    found: dict[str, Recorded] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for _, kind, arm in itertools.product(range(rounds), ROUND, ("whole", "bare")):
        env = os.environ | {"REPEATS": "1", "SET": "tuning", "ARM": arm}
        invocation = Invocation(sys.executable, [], project, env, None, folder, 900)
        head, base = (OnDemand(invocation, Assignment(str(project), prices=False)) for _ in "ab")
        with neighbour(busy=kind.endswith("busy")):
            if kind.startswith("single"):
                ran = [(each.test, [each]) for each in head.run(tests, print)]
            else:
                ran = list(Pairs(head, base, print, DEFAULTS).run(tests))
        for test, outcomes in ran:
            found[arm][kind][test].append([o.measured[0].reading.run.timings for o in outcomes])
    (folder / "recorded.json").write_bytes(msgspec.json.encode(found))


def replay(found: Recorded, without: Collection[str]) -> list[str]:
    """What one quiet process decides by itself, and how far off the ratio of a busy pair is."""

    def played(process: Process, factor: float = 1.0) -> Process:
        metrics = {
            name: replace(process.metrics[name], value=factor * process.metrics[name].value)
            for name in ("wall", "cpu")
        }
        blocks = {name: process.blocks[name] for name in {*PROBES} & {*process.blocks} - {*without}}
        blocks |= {name: tuple(factor * ms for ms in process.blocks[name]) for name in metrics}
        return replace(process, metrics=metrics, blocks=blocks)

    errors, doubted, missed = [], [], []
    for rounds in found["single-quiet"].values():
        for start in range(len(rounds)):
            processes = [each[0] for each in (*rounds[start:], *rounds[:start])]
            baseline = Trial(map(played, processes[:6])).record()
            for later in processes[6:]:
                same, slower = (
                    Trial(iter([played(later, f)]), baseline).first_look() for f in (1, 1.2)
                )
                errors.append(math.log1p(same.metrics["wall"].change or 0))
                doubted.append(same.in_doubt)
                missed.append(not slower.in_doubt and slower.metrics["wall"].verdict == "ok")
    pairs = [pair for rounds in found["pairs-busy"].values() for pair in rounds]
    ratios = [median(log_ratios(*pair, "wall")) for pair in pairs]
    shares = (root_mean_square(errors), fmean(doubted), fmean(missed), root_mean_square(ratios))
    return [f"{share:.1%}" for share in shares]


def root_mean_square(values: Sequence[float]) -> float:
    return math.sqrt(fmean(value**2 for value in values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "replay"))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.action == "record":
        return record(args.folder.resolve())
    data = (args.folder / "recorded.json").read_bytes()
    found = msgspec.json.decode(data, type=dict[str, Recorded])
    rows = [[label, *replay(found["whole"], probes)] for label, probes in ROWS.items()]
    rows.append(["shuffling, moving and pinning", *replay(found["bare"], ())])
    headers = ["switched off", "error", "needs confirming", "+20% passes", "error of a busy pair"]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    main()
