"""Error rates of the whole procedure, looks included, on seeded processes with a known spread.

python -m benchmarks.gate.simulate
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from tabulate import tabulate

from pytest_spyre_perf.gate.assessment import assess
from pytest_spyre_perf.gate.budget import Budget
from pytest_spyre_perf.gate.evidence import Evidence
from pytest_spyre_perf.gate.findings import Assessment, worst
from pytest_spyre_perf.gate.judge import Case, is_open
from pytest_spyre_perf.gate.recording import clearest
from pytest_spyre_perf.gate.summary import summarised
from pytest_spyre_perf.model import Baseline, Environment, Process, Run
from pytest_spyre_perf.rules.thresholds import DEFAULTS, Thresholds
from pytest_spyre_perf.session.loop import settle
from pytest_spyre_perf.stats.series import exactly

BUDGET = Budget({"wall": 0.1, "cpu": 0.1})
FAILING = ("regressed", "suspect")


def as_run(process: Process) -> Run:
    """A run that has only its timings."""
    return Run(process, Environment("cpu", {}, {}, {}), "", first_call_ms=1)


@dataclass
class Trial:
    """One test, whose further processes come from an iterator."""

    processes: Iterator[Process]
    baseline: Baseline | None = None
    thresholds: Thresholds = DEFAULTS
    runs: list[Run] = field(default_factory=list)

    def record(self) -> Baseline:
        """What an update would store."""
        count = self.thresholds.recorded
        self.runs = [as_run(next(self.processes)) for _ in range(count)]
        settle([self], lambda _: is_open(self._case()), self._again, [1] * count)
        return summarised(clearest(self._case().evidence))

    def gate(self) -> tuple[str, int]:
        """The verdict, and how many rounds it took after the first process."""
        self.runs = [as_run(next(self.processes))]
        settle([self], lambda _: is_open(self._case()), self._again, self.thresholds.more_processes)
        findings = assess(self._case().evidence, BUDGET).findings
        return worst(each.verdict for each in findings), len(self.runs) - 1

    def first_look(self) -> Assessment:
        """What the first process of a gate finds by itself."""
        self.runs = [as_run(next(self.processes))]
        return assess(self._case().evidence, BUDGET)

    def _again(self, same: Sequence["Trial"]) -> Sequence["Trial"]:
        self.runs.append(as_run(next(self.processes)))
        return same

    def _case(self) -> Case:
        stored = self.baseline is not None
        evidence = Evidence(self.runs, self.baseline, stored=stored, thresholds=self.thresholds)
        return Case("", BUDGET, evidence, records=not stored)


def simulate(spread: float, slowdown: float, trials: int) -> tuple[Counter[str], float]:
    """The verdicts with no live confirmation, and the mean number of extra processes."""
    rng = np.random.default_rng(round(1000 * (spread + slowdown)))

    def processes(factor: float) -> Iterator[Process]:
        while True:
            time = exactly(factor * rng.lognormal(0, spread))
            yield Process({"wall": time, "cpu": time})

    found = [
        Trial(processes(1 + slowdown), Trial(processes(1)).record()).gate() for _ in range(trials)
    ]
    verdicts, counts = zip(*found, strict=True)
    return Counter(verdicts), float(np.mean(counts))


def main(trials: int = 4000) -> None:
    """One row for each spread and slowdown."""
    kinds, rows = (*FAILING, "inconclusive", "ok", "improved"), []
    for spread in (0.02, 0.05, 0.08, 0.1):
        for slowdown in (0, 0.2):
            verdicts, processes = simulate(spread, slowdown, trials)
            shares = [f"{verdicts[kind] / trials:.2%}" for kind in kinds]
            rows.append([f"{spread:.0%}", f"+{slowdown:.0%}", *shares, f"{processes:.1f}"])
    print(tabulate(rows, ["spread", "slowdown", *kinds, "extra processes"], "github"))


if __name__ == "__main__":
    main()
