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

GATE = Path(__file__).parent.parent / "gate"
COMMITS, KINDS = 32, ("attention", "pointwise", "training", "residual", "embedding")
TEST = """
import pytest, workloads
from slowdown import slowed

@pytest.mark.perf_budget(tolerance={{"work": None}})
def test_it(spyre_profile):
    spyre_profile(slowed(workloads.{}()))
"""


def write_history(folder: Path, kind: str, culprit: int) -> list[str]:
    """Make a repository that is slower from commit number `culprit`, and return its commits."""
    project, source = Project(folder), (GATE / "slowdown.py").read_text()
    shutil.copy(GATE / "workloads.py", folder)
    (folder / "test_it.py").write_text(TEST.format(kind))
    for number in range(COMMITS + 1):
        share = 0.15 if number >= culprit else 0.0
        (folder / "slowdown.py").write_text(source.replace("= 0.0\n", f"= {share}  # {number}\n"))
        project.commit()
    listing = ["git", "rev-list", "--reverse", "HEAD"]
    return subprocess.check_output(listing, cwd=folder, text=True).split()


def trial(folder: Path, kind: str, culprit: int) -> tuple[str, float]:
    """`right`, `range`, `missed` or `wrong`, and the seconds."""
    commits = write_history(folder, kind, culprit)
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
            if outcome != "right":
                print((Path(scratch) / "log.txt").read_text(), flush=True)
