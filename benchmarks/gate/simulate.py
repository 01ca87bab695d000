"""Error rates of the whole procedure, looks included, on seeded processes with a known spread.

python -m benchmarks.gate.simulate
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from tabulate import tabulate

from pytest_spyre_perf.gate.assessment import assess, worst
from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.judge import undecided
from pytest_spyre_perf.gate.recording import as_baseline, needs_more_processes
from pytest_spyre_perf.model import Baseline, Environment, Process, Run
from pytest_spyre_perf.rules.thresholds import THRESHOLDS
from pytest_spyre_perf.session.loop import Known, gather
from pytest_spyre_perf.stats.series import exactly

BUDGET = Budget({"wall": 0.1, "cpu": 0.1})


def as_run(process: Process) -> Run:
    """With only its timings."""
    return Run(process, Environment("cpu", {}, {}, {}), "", first_call_ms=1)


def _measured(
    processes: Iterator[Process], looks: Sequence[int], more: Callable[[list[Run]], object]
) -> list[Run]:
    """As many as the plugin's own loop takes."""
    runs: list[Run] = []

    def another(_: Sequence[str]) -> dict[str, Known]:
        runs.append(as_run(next(processes)))
        return {"": Known(len(runs), True, len(runs) in looks[:-1] and bool(more(runs)))}

    gather(another([]), another, looks)
    return runs


def record(processes: Iterator[Process]) -> Baseline:
    """What an update would store."""
    runs = _measured(
        processes, THRESHOLDS.recorded, lambda r: needs_more_processes(Evidence(r), BUDGET)
    )
    return as_baseline("", None, runs, None)


def gate(baseline: Baseline, processes: Iterator[Process]) -> tuple[str, int]:
    """The verdict, and how many processes it took."""
    runs = _measured(
        processes, THRESHOLDS.looks, lambda r: undecided(Evidence(r, baseline), BUDGET)
    )
    found = assess(Evidence(runs, baseline), BUDGET)
    return worst([verdict for verdict, _ in found.findings]), len(runs)


def simulate(spread: float, slowdown: float, trials: int) -> tuple[Counter[str], float]:
    """The verdicts, and the mean number of processes. Each trial has a baseline of its own."""
    rng = np.random.default_rng(round(1000 * (spread + slowdown)))

    def processes(factor: float) -> Iterator[Process]:
        while True:
            time = exactly(factor * rng.lognormal(0, spread))
            yield Process({"wall": time, "cpu": time})

    found = [gate(record(processes(1)), processes(1 + slowdown)) for _ in range(trials)]
    verdicts, counts = zip(*found, strict=True)
    return Counter(verdicts), float(np.mean(counts))


def main(trials: int = 4000) -> None:
    """One row for each spread and slowdown."""
    kinds, rows = ("regressed", "inconclusive", "ok", "improved"), []
    for spread in (0.02, 0.05, 0.08, 0.1):
        for slowdown in (0, 0.2):
            verdicts, processes = simulate(spread, slowdown, trials)
            shares = [f"{verdicts[kind] / trials:.2%}" for kind in kinds]
            rows.append([f"{spread:.0%}", f"+{slowdown:.0%}", *shares, f"{processes:.1f}"])
    print(tabulate(rows, ["spread", "slowdown", *kinds, "processes"], "github"))


if __name__ == "__main__":
    main()
