"""Realistic small changes and harmless refactors, gated on their work beside a busy neighbour.

    python -m benchmarks.work.run

Takes about 45 minutes, and needs the machine to itself. Every workload runs on one thread.
"""

import argparse
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from ..harness import Project, neighbour
from .edits import CHANGES, EDITS

HERE = Path(__file__).parent
ONE_THREAD = {"OMP_NUM_THREADS": 1}
TOLERANCE, REPEATS = 0.03, 2
PLANTED = {f"{model}-{name}" for model in CHANGES for name in CHANGES[model]}


def case_of(result: dict) -> str:
    """`gpt-clones`, from `test_suite.py::test_gate[0-gpt-clones]`."""
    return result["test"].partition("-")[2].removesuffix("]")


def truths(project: Project) -> dict[str, float]:
    """The median of three interleaved comparisons, on a quiet machine."""
    found = defaultdict(list)
    for result in project.ours("truth", "-k", "test_truth", REPEATS=3, **ONE_THREAD)[0]:
        found[case_of(result)].append(result["metrics"]["speedup"]["value"] - 1)
    return {case: statistics.median(changes) for case, changes in found.items()}


def record(project: Project, repeats: int, *options: str) -> None:
    """Every edit and repeat of a model gets that model's baseline."""
    selection = ("-k", "test_gate and same", "--spyre-baseline-update")
    project.ours("record", *selection, *options, **ONE_THREAD)
    for model in CHANGES:
        others = [
            f"[{n}-{case}]" for case in EDITS if case.startswith(model) for n in range(repeats)
        ]
        project.share_baselines(f"[0-{model}-same]", others)


def detection(project: Project, recordings: int) -> None:
    """Print each edit's verdicts, and the figures over all."""
    truth, ours, peer = truths(project), defaultdict(list), defaultdict(list)
    for _ in range(recordings):
        record(project, REPEATS)
        before = project.peer("-k", "test_peer and same", **ONE_THREAD)[0]
        with neighbour(busy=True):
            for result in project.ours("gate", "-k", "test_gate", REPEATS=REPEATS, **ONE_THREAD)[0]:
                ours[case_of(result)].append(result)
            for name, median in project.peer("-k", "test_peer", **ONE_THREAD)[0].items():
                same = before[f"0-{name.split('-')[1]}-same"]
                peer[name.partition("-")[2]].append(median > (1 + TOLERANCE) * same)
    red = {case: [r["failed"] for r in ours[case]] for case in EDITS}
    prices = {
        c: [r["metrics"]["work"]["change"] for r in ours[c] if "work" in r["metrics"]]
        for c in EDITS
    }
    named = {
        case: ["#!" in (r["causes"] or [{}])[0].get("code", "") for r in ours[case] if r["failed"]]
        for case in PLANTED
    }
    rows = [
        [
            c,
            100 * truth[c],
            100 * statistics.median(prices[c] or [0]),
            share(red[c]),
            share(named.get(c, [])),
        ]
        for c in EDITS
    ]
    print(tabulate(rows, ["edit", "truth, %", "priced, %", "regressed", "line"], floatfmt=".1f"))
    costly = [case for case in PLANTED if truth[case] >= 0.05]
    for label, cases in (("Costing 5% or more", costly), ("Harmless", EDITS.keys() - PLANTED)):
        counts = (share([each for case in cases for each in tool[case]]) for tool in (red, peer))
        print(f"{label}, {len(cases)} edits: ours fails {next(counts)}, the peer {next(counts)}.")
    errors = [abs(price - truth[c]) for c in PLANTED if truth[c] < 0.15 for price in prices[c]]
    print(f"Median error of a price under 15%: {100 * statistics.median(errors):.1f} points.")
    print("The planted line came first in", share([each for c in PLANTED for each in named[c]]))


def cost(project: Project, repeats: int = 10) -> None:
    """Whole green runs of the eager models, so that no compile hides the difference."""
    green, suite = "same and not mixer", {"REPEATS": repeats, **ONE_THREAD}
    record(project, repeats)
    (log := project.folder / "counting.txt").write_text("")
    timed_s = project.ours("green", "-k", f"test_gate and {green}", **suite)[1]
    counting_s = sum(map(float, log.read_text().split()))
    print(f"Counting adds {counting_s / (timed_s - counting_s):.1%} to a green run.")
    record(project, repeats, "--spyre-work-only")
    work_s = project.ours("work", "-k", f"test_gate and {green}", "--spyre-work-only", **suite)[1]
    peer_s = project.peer("-k", f"test_peer and {green}", **suite)[1]
    print(f"Seconds: {timed_s:.1f} timed, {work_s:.1f} work only, {peer_s:.1f} for the peer.")


def share(flags: list[bool]) -> str:
    """`7/8`."""
    return f"{sum(flags)}/{len(flags)}" if flags else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="work here, and keep every result")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(args.keep or Path(scratch))
        (project.folder / "pytest.ini").write_text("[pytest]")  # Each edit compiles afresh.
        shutil.copytree(HERE / "models", project.folder / "models", dirs_exist_ok=True)
        shutil.copy(HERE / "edits.py", project.folder)
        shutil.copy(HERE / "suite.py", project.folder / "test_suite.py")
        detection(project, args.recordings)
        cost(project)
