"""What the plugin itself costs: to load, inside a sample, and for each test of a large suite.

python benchmarks/overhead.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

OURS, PEER = "pytest_spyre_perf.plugin", "pytest_benchmark.plugin"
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


def pytest(folder: Path, plugin: str, *args: str, tests: int = 0) -> float:
    """Seconds for the whole process."""
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "", "CI": ""}
    env |= {"TESTS": str(tests), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "pytest", "-p", plugin, *args]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | env, check=True, capture_output=True)
    return time.perf_counter() - start


def loading(folder: Path) -> None:
    """A run with no performance test, in turns with a run that loads an empty plugin.

    Any -p scans the installed packages, as every ordinary run does, so the control needs one too.
    """
    (folder / "test_plain.py").write_text("def test_it(): pass")
    (folder / "empty.py").touch()
    plugins = ("empty", OURS, PEER)
    rounds = [[pytest(folder, p, "test_plain.py") for p in plugins] for _ in range(100)]
    bare = median(row[0] for row in rounds) * 1e3
    ours, peer = (median(row[side] - row[0] for row in rounds) * 1e3 for side in (1, 2))
    print(f"Loading adds {ours:.0f} ms to {bare:.0f} ms; pytest-benchmark adds {peer:.0f} ms.")


def sampling(folder: Path) -> None:
    """The time reported for a function that does nothing."""
    (folder / "test_empty.py").write_text(EMPTY)
    pytest(folder, OURS, "test_empty.py::test_ours", "--spyre-json=ours.json")
    pytest(folder, PEER, "test_empty.py::test_peer", "--benchmark-json=peer.json")
    ours, peer = (json.loads((folder / f"{name}.json").read_text()) for name in ("ours", "peer"))
    ours_ns = ours["results"][0]["metrics"]["wall"]["value"] * 1e6
    peer_ns = peer["benchmarks"][0]["stats"]["median"] * 1e9
    print(f"An empty call takes {ours_ns:.0f} ns; in pytest-benchmark, {peer_ns:.0f} ns.")


def scaling(folder: Path) -> None:
    """Sampling is cut to 10 ms, so that the plugin's own work stands out."""
    (folder / "test_many.py").write_text(MANY)
    args = ("test_many.py", "--spyre-runs=1", "--spyre-max-time=0.01", "--spyre-fail-on=none")
    for tests in (100, 1000):
        pytest(folder, OURS, *args, "--spyre-baseline-update", tests=tests)
        (folder / "log").unlink()
        pytest(folder, OURS, *args, "--spyre-tolerance=900%", tests=tests)
        rows = [
            list(map(float, line.split())) for line in (folder / "log").read_text().splitlines()
        ]
        each_ms = (rows[-1][0] - rows[0][0]) / (tests - 1) * 1e3
        peaks = ", ".join(f"{rows[tests * n // 4 - 1][1]:.0f}" for n in (1, 2, 3, 4))
        print(f"{tests} tests: {each_ms:.0f} ms each; peak MiB after each quarter: {peaks}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (loading, sampling, scaling):
            measure(Path(scratch))
