"""False and found changes, beside asv and Otava, on the noise of real processes.

    python -m benchmarks.history.changes NOISE_FOLDER --asv PYTHON --otava PYTHON

Each peer runs in an environment of its own. Tune with another `--seed`.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

from pytest_spyre_perf.history.changes import analyse
from pytest_spyre_perf.history.records import FORMAT, Setup, StoredRow, StoredRun
from pytest_spyre_perf.history.series import History
from pytest_spyre_perf.history.store import HistoryStore

POINTS = 200
PEERS = {
    "asv": """
from asv.step_detect import detect_steps
def find(values):
    return [(step[0], step[2] / was[2]) for was, step in pairwise(detect_steps(values))]
""",
    "otava": """
from otava.analysis import compute_change_points
def find(values):
    return [(p.index, p.stats.mean_2 / p.stats.mean_1) for p in compute_change_points(values)[0]]
""",
}
DRIVER = """
import json, sys
from itertools import pairwise
found = map(find, json.load(sys.stdin))
print(json.dumps([[(int(at), float(by)) for at, by in each] for each in found]))
"""
Found = list[tuple[int, str]]


def pools(folder: Path) -> list[np.ndarray]:
    """For each workload and machine state, the log of each process's median, about its centre."""
    found = []
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path) as file:
            processes = [json.loads(line) for line in file]
        for name in (name for name, value in processes[0].items() if "wall_ns" in str(value)):
            logs = np.log([np.median(process[name]["wall_ns"]) for process in processes])
            found.append(logs - np.median(logs))
    return found


def planted(
    kind: str, pool: np.ndarray, draw: np.random.Generator
) -> tuple[list[float], int, float]:
    """The values, where the change is, and half its size, which is the tolerance of every tool.

    The noise is the pool's standard deviation, without its spikes beyond three of them.
    """
    noise = float(pool[np.abs(pool) < 3 * pool.std()].std())
    logs = draw.choice(pool, POINTS) + draw.normal(0, noise / 10, POINTS)
    at = int(draw.integers(20, POINTS - 20))
    if kind == "spike":
        logs[at] += 10 * noise
    elif kind == "step":
        logs[at:] += 3 * noise
    elif kind == "drift":
        logs += np.linspace(0, 4 * noise, POINTS)
    return np.exp(logs).tolist(), at, 1.5 * noise


def ours(cases: list[tuple[list[float], int, float]]) -> list[Found]:
    """Through a real store."""
    with tempfile.TemporaryDirectory() as folder:
        store = HistoryStore(folder, Path(folder))
        rows = (
            [StoredRow(str(n), None, {"wall": (case[0][i], "ms")}) for n, case in enumerate(cases)]
            for i in range(POINTS)
        )
        store.add(
            StoredRun(FORMAT, f"{i:03}", "2026", [Setup("", each, {})])
            for i, each in enumerate(rows)
        )
        history = History(store)
    found = []
    for series in sorted(history.series, key=lambda series: int(series.of.test)):
        history.series = [series]
        (analysis,) = analyse(history, np.expm1(cases[int(series.of.test)][2]))
        found.append([(int(change.commit), change.kind) for change in analysis.changes])
    return found


def theirs(python: str, name: str, cases: list[tuple[list[float], int, float]]) -> list[Found]:
    """Neither has drifts."""
    given = json.dumps([values for values, _, _ in cases])
    done = subprocess.run(
        [python, "-c", PEERS[name] + DRIVER],
        input=given,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [
        [(at, "step") for at, ratio in each if abs(np.log(ratio)) > case[2]]
        for each, case in zip(json.loads(done.stdout), cases, strict=True)
    ]


def main() -> None:
    """Print the share of series in each row."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2026)
    for name in PEERS:
        parser.add_argument(f"--{name}", metavar="PYTHON")
    args = parser.parse_args()
    draw, noises, rows = np.random.default_rng(args.seed), pools(args.noise), []
    rules = {
        "none": {"no change, given one": lambda found, _: bool(found)},
        "spike": {"one spike, given a change": lambda found, _: bool(found)},
        "step": {
            "step found within 2": lambda found, at: any(
                abs(i - at) <= 2 and k == "step" for i, k in found
            ),
            "step, and a false change too": lambda found, _: len(found) > 1,
        },
        "drift": {
            "drift called a drift": lambda found, _: any(kind == "drift" for _, kind in found),
            "drift given any change": lambda found, _: bool(found),
        },
    }
    peers = {name: python for name in PEERS if (python := getattr(args, name))}
    for kind, scored in rules.items():
        cases = [planted(kind, noises[n % len(noises)], draw) for n in range(args.series)]
        tools = [ours(cases), *(theirs(python, name, cases) for name, python in peers.items())]
        for label, rule in scored.items():
            hits = ([rule(f, case[1]) for f, case in zip(t, cases, strict=True)] for t in tools)
            rows.append([label, *(f"{np.mean(each):.1%}" for each in hits)])
    print(tabulate(rows, [f"of {args.series}", "ours", *peers], "github"))


if __name__ == "__main__":
    main()
