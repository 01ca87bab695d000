"""What each probe and correction is worth: recorded processes, replayed with some switched off.

    python -m benchmarks.gate.ablate record FOLDER    # about half an hour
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
from pytest_spyre_perf.workers.protocol import Assignment, Outcome
from pytest_spyre_perf.workers.worker import Invocation

from ..harness import neighbour
from .run import Bench
from .simulate import FAILING, Trial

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


def record(folder: Path, rounds: int = 12) -> None:
    """Single processes and pairs of unchanged code, quiet and busy, from the tuning set."""
    project = Bench(folder / "project", "tuning").folder
    env = os.environ | {"REPEATS": "1", "SET": "tuning"}
    invocation = Invocation(sys.executable, [], project, env, None, folder, 900)
    head, base = (OnDemand(invocation, Assignment(str(project), prices=False)) for _ in range(2))
    with head:
        tests = [test for test in head.ready().tests if "test_gate" in test]
    found: Recorded = defaultdict(lambda: defaultdict(list))

    def note(kind: str, test: str, *outcomes: Outcome) -> None:
        found[kind][test].append([each.measured[0].reading.run.timings for each in outcomes])

    for number, load in itertools.product(range(rounds), ("quiet", "busy")):
        with neighbour(busy=load == "busy"):
            for outcome in head.run(tests, print):
                note(f"single-{load}", outcome.test, outcome)
            for test, pair in Pairs(head, base, print, DEFAULTS).run(tests) if number % 2 else ():
                note(f"pairs-{load}", test, *pair)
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
                half = len(rotated) // 2
                baseline = Trial(map(played, rotated[:half]), thresholds=thresholds).record()
                singles = (
                    rotated[half:]
                    if load == "quiet"
                    else [r[0] for r in found["single-busy"][test]]
                )
                for first in order.sample(singles, 3):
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
