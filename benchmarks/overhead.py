"""What the plugin itself costs: to load, inside a sample, and for each test of a large suite.

python -m benchmarks.overhead
"""

import json
import os
import tempfile
from pathlib import Path
from statistics import median

from .harness import OURS, PEER, Project

EMPTY = """
def nothing(): pass
def test_ours(spyre_profile): spyre_profile(nothing)
def test_peer(benchmark): benchmark(nothing)
"""
MANY = """
import os, resource, time, pytest, torch

@pytest.mark.parametrize("number", range(int(os.environ["TESTS"])))
def test_it(spyre_profile, number):
    spyre_profile(torch.relu, torch.ones(512, 512))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(time.time(), peak_mb, file=open("log", "a"))
"""


def loading(project: Project) -> None:
    """A run with no performance test, in turns with a run that loads an empty plugin.

    Any -p scans the installed packages, as every ordinary run does, so the control needs one too.
    """
    (project.folder / "test_plain.py").write_text("def test_it(): pass")
    (project.folder / "empty.py").touch()
    plugins = ("empty", OURS, PEER)
    rounds = [[project.pytest(p, "test_plain.py", green=True) for p in plugins] for _ in range(100)]
    bare = median(row[0] for row in rounds) * 1e3
    ours, peer = (median(row[side] - row[0] for row in rounds) * 1e3 for side in (1, 2))
    print(f"Loading adds {ours:.0f} ms to {bare:.0f} ms; pytest-benchmark adds {peer:.0f} ms.")


def sampling(project: Project) -> None:
    """The time reported for a function that does nothing."""
    (project.folder / "test_empty.py").write_text(EMPTY)
    project.pytest(OURS, "test_empty.py::test_ours", "--spyre-json=ours.json", green=True)
    project.pytest(PEER, "test_empty.py::test_peer", "--benchmark-json=peer.json", green=True)
    ours, peer = (
        json.loads((project.folder / f"{name}.json").read_text()) for name in ("ours", "peer")
    )
    ours_ns = ours["results"][0]["metrics"]["wall"]["value"] * 1e6
    peer_ns = peer["benchmarks"][0]["stats"]["median"] * 1e9
    print(f"An empty call takes {ours_ns:.0f} ns; in pytest-benchmark, {peer_ns:.0f} ns.")


def scaling(project: Project) -> None:
    """Sampling is cut to 10 ms, so that the plugin's own work stands out."""
    (project.folder / "test_many.py").write_text(MANY)
    args = ("test_many.py", "--spyre-runs=1", "--spyre-max-time=0.01", "--spyre-fail-on=none")
    for tests in (100, 1000):
        project.pytest(OURS, *args, "--spyre-baseline-update", green=True, TESTS=tests)
        (project.folder / "log").unlink()
        project.pytest(OURS, *args, "--spyre-tolerance=900%", green=True, TESTS=tests)
        rows = [
            list(map(float, line.split()))
            for line in (project.folder / "log").read_text().splitlines()
        ]
        each_ms = (rows[-1][0] - rows[0][0]) / (tests - 1) * 1e3
        peaks = ", ".join(f"{rows[tests * n // 4 - 1][1]:.0f}" for n in (1, 2, 3, 4))
        print(f"{tests} tests: {each_ms:.0f} ms each; peak MiB after each quarter: {peaks}.")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (loading, sampling, scaling):
            measure(Project(Path(scratch)))
