"""What each probe and correction is worth: recorded processes, replayed with each switched off.

    python -m benchmarks.gate.ablate record FOLDER --set tuning    # about half an hour
    python -m benchmarks.gate.ablate replay FOLDER

A slowdown of 20% is planted by scaling the recorded times.
"""

import argparse
import itertools
import math
import multiprocessing
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace
from tabulate import tabulate

from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.model import Baseline, Process
from pytest_spyre_perf.rules.thresholds import THRESHOLDS

from ..harness import neighbour
from . import simulate

Recorded = dict[str, list[Process]]
VARIANTS = {"quiet": 1, "ordered": 1, "busy": 2, "polite": 2, "still": 2}
"""Every how many rounds each runs. Three lack what a replay cannot switch off. `ordered` is quiet,
and does not shuffle its pages. `polite` is busy, and does not raise its priority, like a user who
is not root. Nor does `still`, which also never moves or pins a thread."""


@dataclass
class Off:
    """What one row switches off, and the variants that it replays."""

    label: str
    probes: Sequence[str] = ()
    thresholds: dict[str, float] = field(default_factory=dict)
    queueing: bool = True
    quiet: str = "quiet"
    busy: str = "busy"


def one_process(kinds: str, variant: str, path: Path) -> None:
    """Sample each workload on one thread and on all."""
    import torch

    from pytest_spyre_perf.devices import Cpu
    from pytest_spyre_perf.measure.benchmark import warmed_up
    from pytest_spyre_perf.measure.collectors.compile import CompileWatch
    from pytest_spyre_perf.measure.host import heap
    from pytest_spyre_perf.measure.host.priority import Priority
    from pytest_spyre_perf.measure.host.scheduler import Scheduler
    from pytest_spyre_perf.measure.instruments import Instruments
    from pytest_spyre_perf.measure.request import Request
    from pytest_spyre_perf.measure.workload import Workload

    from .workloads import SETS

    if variant == "ordered":
        heap._BLOCKS_MIB = ()
    if variant in ("polite", "still"):
        Priority.go_first = lambda _: None
    if variant == "still":
        Scheduler.move = Scheduler.spread = lambda *_: None
    instruments = Instruments(Cpu(), CompileWatch(Path.cwd()), Path.cwd(), lambda _: None)
    found = {}
    for kind, threads in itertools.product(SETS[kinds], (1, torch.get_num_threads())):
        torch.set_num_threads(threads)
        with warmed_up(instruments, Request(Workload(kind(), (), {}))) as (benchmark,):
            benchmark.sampler.for_time(THRESHOLDS.sampling_s, None)
            found[f"{kind.__name__}-{threads}"] = benchmark.sampler.timings()[0]
    path.write_bytes(msgspec.json.encode(found))


def record(folder: Path, kinds: str, rounds: int) -> None:
    """The variants take turns, so that they meet the same machine."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (variant, every) in itertools.product(range(rounds), VARIANTS.items()):
        if number % every == 0:
            path = folder / f"{variant}-{number:03}.json"
            command = [sys.executable, "-m", __spec__.name, variant, path, "--set", kinds]
            with neighbour(busy=variant not in ("quiet", "ordered")):
                subprocess.run(command, check=True, stderr=subprocess.DEVNULL)


def load(folder: Path, variant: str, off: Off) -> Recorded:
    """Each workload's processes, in order."""
    found = defaultdict(list)
    for path in sorted(folder.glob(f"{variant}-*.json")):
        for case, one in msgspec.json.decode(path.read_bytes(), type=dict[str, Process]).items():
            blocks = {name: ms for name, ms in one.blocks.items() if name not in off.probes}
            found[case].append(replace(one, blocks=blocks, queueing=one.queueing * off.queueing))
    return found


def scaled(process: Process, factor: float) -> Process:
    """As if every call had taken `factor` times as long."""
    metrics = {n: replace(s, value=factor * s.value) for n, s in process.metrics.items()}
    times = {name: tuple(factor * ms for ms in process.blocks[name]) for name in metrics}
    return replace(process, metrics=metrics, blocks=process.blocks | times)


def trials(recorded: Recorded, gated: Recorded) -> Iterator[tuple[Baseline, list[Process]]]:
    """A baseline starts at every other process, and gates start at every sixth of the rest."""
    for case, processes in recorded.items():
        for start in range(0, len(processes), 2):
            turned = processes[start:] + processes[:start]
            baseline = simulate.record(iter(turned))
            rest = turned[THRESHOLDS.recorded[-1] :] if gated is recorded else gated[case]
            for first in range(start % 3, len(rest), 6):
                yield baseline, rest[first:] + rest[:first]


def error(baseline: Baseline, process: Process) -> float:
    """The log change that one process of unchanged code is given."""
    return math.log1p(Evidence([simulate.as_run(process)], baseline).estimate("wall").change)


def rates(folder: Path, off: Off) -> list[str]:
    """One row of the table. It needs a process of its own, since it leaves thresholds changed."""
    vars(THRESHOLDS).update(off.thresholds)
    quiet, busy = (load(folder, variant, off) for variant in (off.quiet, off.busy))
    calm, crowded = list(trials(quiet, quiet)), list(trials(quiet, busy))
    squares = [error(baseline, later[0]) ** 2 for baseline, later in calm]
    cells = [off.label, f"{math.sqrt(fmean(squares)):.2%}"]
    for gated, factor, wrong in (
        (calm, 1, "regressed"),
        (calm, 1.2, "ok"),
        (crowded, 1, "regressed"),
    ):
        found = Counter(
            simulate.gate(baseline, (scaled(p, factor) for p in later))[0]
            for baseline, later in gated
        )
        found["ok"] += found["improved"]
        cells += [f"{found[kind] / found.total():.1%}" for kind in (wrong, "inconclusive")]
    return cells


def replay(folder: Path) -> None:
    """Print the table."""
    processes = [each[0] for each in load(folder, "quiet", Off("")).values()]
    probes = sorted({name for p in processes for name in p.blocks if name not in p.metrics})
    switches = [
        Off("nothing"),
        Off("shuffling pages", quiet="ordered"),
        Off("every probe", probes),
        *(Off(f"the {probe} probe", [probe]) for probe in probes),
        Off("matching stretches", thresholds={"alike": 100}),
        Off("the error of a match", thresholds={"match_error": 0}),
        Off("doubt for wobble", thresholds={"lasting": 0}),
        Off("raising the priority", busy="polite"),
        Off("that, and doubt for neighbours", thresholds={"crowding": 0}, busy="polite"),
        Off("that, and doubt for queueing", queueing=False, busy="polite"),
        Off("that, and moving and pinning", busy="still"),
    ]
    with multiprocessing.Pool(maxtasksperchild=1) as pool:
        rows = pool.map(partial(rates, folder), switches, chunksize=1)
    headers = ["regressed", "inconclusive", "+20%: ok", "inconclusive", "busy: regressed"]
    print(tabulate(rows, ["switched off", "error", *headers, "inconclusive"], "github"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "replay", *VARIANTS))
    parser.add_argument("path", type=Path)
    parser.add_argument("--set", default="published", choices=("tuning", "published"))
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    if args.action == "record":
        record(args.path, args.set, args.rounds)
    elif args.action == "replay":
        replay(args.path)
    else:
        one_process(args.set, args.action, args.path)
