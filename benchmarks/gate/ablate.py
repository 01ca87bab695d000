"""What each probe and correction is worth: recorded processes, replayed with each switched off.

    python -m benchmarks.gate.ablate record FOLDER --set tuning    # about 20 minutes
    python -m benchmarks.gate.ablate replay FOLDER

A slowdown of 20% is planted by scaling the recorded times.
"""

import argparse
import itertools
import math
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from unittest import mock

import msgspec
from msgspec.structs import replace
from tabulate import tabulate

from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.model import Baseline, Process
from pytest_spyre_perf.thresholds import THRESHOLDS

from ..harness import neighbour
from . import simulate

Recorded = dict[str, list[Process]]
VARIANTS = {"quiet": 1, "ordered": 1, "busy": 2, "polite": 2, "still": 2}
"""Every how many rounds each runs. Three lack what a replay cannot switch off. `ordered` is quiet,
and does not shuffle its pages. `polite` is busy, and does not raise its priority, like a user who
is not root. Nor does `still`, which also never moves or pins a thread."""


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


def load(folder: Path, variant: str, change: Callable[[Process], Process]) -> Recorded:
    """Each workload's processes, in order."""
    found = defaultdict(list)
    for path in sorted(folder.glob(f"{variant}-*.json")):
        for case, process in msgspec.json.decode(
            path.read_bytes(), type=dict[str, Process]
        ).items():
            found[case].append(change(process))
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


def rates(
    folder: Path,
    change: Callable[[Process], Process] = lambda process: process,
    variants: tuple[str, str] = ("quiet", "busy"),
) -> list[str]:
    """One row of the table."""
    quiet, busy = (load(folder, variant, change) for variant in variants)
    calm, crowded = list(trials(quiet, quiet)), list(trials(quiet, busy))
    squares = [error(baseline, later[0]) ** 2 for baseline, later in calm]
    cells = [f"{math.sqrt(fmean(squares)):.2%}"]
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


def without(*probes: str) -> Callable[[Process], Process]:
    """Drop these columns."""
    return lambda p: replace(p, blocks={n: c for n, c in p.blocks.items() if n not in probes})


def replay(folder: Path) -> None:
    """Print the table."""
    processes = [each[0] for each in load(folder, "quiet", without()).values()]
    probes = sorted({name for p in processes for name in p.blocks if name not in p.metrics})
    rows = [["nothing", *rates(folder)], ["every probe", *rates(folder, without(*probes))]]
    rows += [[f"the {probe} probe", *rates(folder, without(probe))] for probe in probes]
    rows.append(["doubt for queueing", *rates(folder, lambda p: replace(p, queueing=0))])
    for label, name, value in (
        ("doubt for neighbours", "crowding", 0),
        ("doubt for wobble", "lasting", 0),
        ("matching stretches", "alike", 100),
        ("the error of a match", "match_error", 0),
    ):
        with mock.patch.object(THRESHOLDS, name, value):
            rows.append([label, *rates(folder)])
    rows.append(["raising the priority", *rates(folder, variants=("quiet", "polite"))])
    rows.append(["that, moving and pinning", *rates(folder, variants=("quiet", "still"))])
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
