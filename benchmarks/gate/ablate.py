"""What each probe and correction is worth: recorded processes, replayed with some switched off.

    python -m benchmarks.gate.ablate record FOLDER    # about 15 minutes
    python -m benchmarks.gate.ablate replay FOLDER

A replay follows the whole procedure, live confirmation included. It plants a slowdown of 20% by
scaling the recorded times.
"""

import argparse
import dataclasses
import itertools
import os
import random
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace
from tabulate import tabulate

from pytest_spyre_perf.model import Process
from pytest_spyre_perf.rules.thresholds import DEFAULTS, Thresholds
from pytest_spyre_perf.workers.on_demand import OnDemand
from pytest_spyre_perf.workers.pairs import Pairs
from pytest_spyre_perf.workers.protocol import Assignment
from pytest_spyre_perf.workers.worker import Invocation

from ..harness import neighbour
from .run import Bench
from .simulate import FAILING, Trial
from .workloads import SETS

Recorded = dict[str, dict[str, list[list[Process]]]]
"""By kind of round, such as `pairs-busy`, and by test: each round's one process or two."""
PROBES = ("python", "memory", "ops", "arithmetic", "parallel", "parallel_multiply", "transfer")
ROWS: dict[str, tuple[Collection[str], dict[str, float]]] = {
    "nothing": ((), {}),
    "every probe": (PROBES, {}),
    **{probe: ((probe,), {}) for probe in PROBES},
    "doubt for neighbours": ((), {"crowding": 0}),
    "the error of a match": ((), {"match_error": 0}),
}
"""What each row switches off: probes, and thresholds with the values that disable them."""
BARE = """
import os
if os.environ["ARM"] == "bare":
    from pytest_spyre_perf.measure.host import heap, scheduler
    import numpy as np
    scheduler.Scheduler.move = scheduler.Scheduler.spread = lambda *_: None
    class InOrder:
        permutation = staticmethod(np.arange)
    class Shim:
        ctypeslib = np.ctypeslib
        class random:
            default_rng = InOrder
    heap.np = Shim
"""
ROUNDS = ("single-quiet",) * 3 + ("single-busy", "pairs-quiet", "pairs-busy")


def record(folder: Path, rounds: int = 3) -> None:
    """Single processes and pairs of unchanged code, quiet and busy, from the tuning set."""
    project = Bench(folder / "project", "tuning").folder
    (project / "conftest.py").write_text(BARE)
    names = [kind.__name__ for kind in SETS["tuning"]]
    threaded = ("matmul", "encoder", "convolution", "lookup", "stream")
    tests = [
        f"test_suite.py::test_gate[{n}-{'default' if n in threaded else 'one'}-0]" for n in names
    ]
    found: dict[str, Recorded] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    import time

    for _, kind, arm in itertools.product(range(rounds), ROUNDS, ("whole", "bare")):
        env = os.environ | {"REPEATS": "1", "SET": "tuning", "ARM": arm}
        invocation = Invocation(sys.executable, [], project, env, None, folder, 900)
        head, base = (OnDemand(invocation, Assignment(str(project), prices=False)) for _ in "ab")
        t = time.time()
        with neighbour(busy=kind.endswith("busy")):
            if kind.startswith("single"):
                ran = [(each.test, [each]) for each in head.run(tests, lambda _: None)]
            else:
                ran = list(Pairs(head, base, lambda _: None, DEFAULTS).run(tests))
        print(kind, arm, round(time.time() - t), flush=True)
        for test, outcomes in ran:
            found[arm][kind][test].append([o.measured[0].reading.run.timings for o in outcomes])
        (folder / "recorded.json").write_bytes(msgspec.json.encode(found))


def replay(found: Recorded, probes: Collection[str], thresholds: Thresholds) -> list[str]:
    """For quiet and busy: unchanged code that fails or needs confirming, and +20% that passes."""
    order, cells = random.Random(0), []

    def played(process: Process, factor: float = 1.0) -> Process:
        metrics = {
            n: replace(process.metrics[n], value=factor * process.metrics[n].value)
            for n in ("wall", "cpu")
        }
        blocks = {name: ms for name, ms in process.blocks.items() if name not in probes}
        blocks |= {name: tuple(factor * ms for ms in blocks[name]) for name in metrics}
        return replace(process, metrics=metrics, blocks=blocks)

    def trials(load: str, factor: float) -> Iterator[tuple[str, int]]:
        for test, quiet in found["single-quiet"].items():
            for start in range(len(quiet)):
                # The gate's processes come from the half of the recording that the baseline lacks.
                rotated = [each[0] for each in (*quiet[start:], *quiet[:start])]
                half = 2 * len(rotated) // 3
                baseline = Trial(
                    map(played, itertools.cycle(rotated[:half])), thresholds=thresholds
                ).record()
                singles = (
                    rotated[half:]
                    if load == "quiet"
                    else [r[0] for r in found["single-busy"][test]]
                )
                for first in order.sample(singles, 2):
                    pairs = order.sample(
                        found[f"pairs-{load}"][test], len(found[f"pairs-{load}"][test])
                    )
                    live = ((played(a, factor), played(b)) for a, b in itertools.cycle(pairs))
                    yield Trial(iter([played(first, factor)]), baseline, live, thresholds).gate()

    for load in ("quiet", "busy"):
        same, slower = list(trials(load, 1.0)), list(trials(load, 1.2))
        shares = (
            [verdict in FAILING for verdict, _ in same],
            [rounds > 0 for _, rounds in same],
            [verdict not in FAILING for verdict, _ in slower],
        )
        cells += [f"{fmean(each):.1%}" for each in shares]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "replay"))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.action == "record":
        return record(args.folder.resolve())
    found = msgspec.json.decode((args.folder / "recorded.json").read_bytes(), type=Recorded)
    rows = [
        [label, *replay(found, probes, dataclasses.replace(DEFAULTS, **changes))]
        for label, (probes, changes) in ROWS.items()
    ]
    columns = ("unchanged fails", "is confirmed", "+20% passes")
    headers = [f"{load}: {column}" for load in ("quiet", "busy") for column in columns]
    print(tabulate(rows, ["switched off", *headers], "github"))


if __name__ == "__main__":
    main()
