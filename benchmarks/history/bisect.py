"""How often bisect names a commit of +15% among 32, beside a busy neighbour.

    python -m benchmarks.history.bisect

The slowdown is a spin that changes no op, so the stopwatch must find it. Workloads use one thread.
"""

import argparse
import json
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..harness import Project, command, neighbour

COMMITS, KINDS = 32, ("attention", "pointwise", "training", "residual", "embedding")
TEST = """
import pytest, workloads
from change import SLOWDOWN

@pytest.mark.perf_budget(tolerance={{"work": None}})
def test_it(spyre_profile):
    spyre_profile(workloads.slowed(workloads.{}(), SLOWDOWN))
"""


def trial(folder: Path, kind: str, culprit: int) -> tuple[str, float]:
    """`right`, `range`, `missed` or `wrong`, and the seconds."""
    project = Project(folder)
    shutil.copy(Path(__file__).parent.parent / "gate/workloads.py", folder)
    (folder / "test_it.py").write_text(TEST.format(kind))
    for number in range(COMMITS + 1):
        (folder / "change.py").write_text(f"SLOWDOWN = {0.15 * (number >= culprit)}  # {number}")
        project.commit()
    listed = subprocess.check_output(
        ["git", "rev-list", "--reverse", "HEAD"], cwd=folder, text=True
    )
    commits = listed.split()
    with neighbour(busy=True):
        seconds, _ = command(folder, "bisect", commits[0], "HEAD", "--json=found.json")
    named = [
        each["commits"] for each in json.loads((folder / "found.json").read_text())["culprits"]
    ]
    if any(commits[culprit] not in each for each in named):
        return "wrong", seconds
    return "missed" if not named else "right" if len(named[0]) == 1 else "range", seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    draw = random.Random(0)
    for number in range(parser.parse_args().trials):
        with tempfile.TemporaryDirectory() as scratch:
            kind = KINDS[number % len(KINDS)]
            outcome, seconds = trial(Path(scratch), kind, draw.randint(1, COMMITS))
        print(f"{kind}: {outcome} in {seconds:.0f} s", flush=True)
