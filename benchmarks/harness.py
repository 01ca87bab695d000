"""What the benchmarks share: a scratch project for both tools, and a busy neighbour."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from pytest_spyre_perf.baselines.store import Store

OURS, PEER = "pytest_spyre_perf.plugin", "pytest_benchmark.plugin"
_PROGRAM = """
import numpy as np
a, big = np.random.rand(256, 256), np.random.rand(4_000_000)
while True:
    a @ a, big + 1
"""


@contextmanager
def neighbour(*, busy: bool) -> Iterator[None]:
    """A process that keeps one CPU and the memory bus busy."""
    command = [sys.executable, "-c", _PROGRAM if busy else ""]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        try:
            yield
        finally:
            process.kill()


def command(folder: Path, *args: object) -> tuple[float, float]:
    """The seconds and peak MiB of one `spyre-perf`, whose tests use one thread."""
    program = "import sys; from pytest_spyre_perf.cli import main; sys.exit(main())"
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": OURS}
    env |= {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        words = [sys.executable, "-c", program, *map(str, args)]
        child = subprocess.Popen(words, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode > 1:
        raise RuntimeError((folder / "log.txt").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / 1024


class Project:
    """A folder of tests. Each method is one whole pytest run, and also returns its seconds."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._runs = folder, 0
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "pytest.ini").write_text("[pytest]\n")

    def ours(self, label: str, *options: str, **variables: object) -> tuple[list[dict], float]:
        """The results, which stay in the folder under `label`."""
        self._runs += 1
        report = self.folder / "results" / f"{label}.{self._runs}.json"
        options = (f"--spyre-json={report}", *options)
        seconds = self.pytest(OURS, *options, **variables)
        results = json.loads(report.read_text())["results"]
        if not results or any(result["verdict"] == "error" for result in results):
            print(f"{label} had errors; see {self.folder / 'log.txt'}", flush=True)
        return results, seconds

    def peer(self, *options: str, **variables: object) -> tuple[dict[str, float], float]:
        """pytest-benchmark's medians, by the id of the parameters."""
        report = self.folder / "peer.json"
        seconds = self.pytest(PEER, f"--benchmark-json={report}", *options, **variables)
        found = json.loads(report.read_text())["benchmarks"]
        return {each["param"]: each["stats"]["median"] for each in found}, seconds

    def share_baselines(self, suffix: str, others: list[str]) -> None:
        """Copy each baseline whose test ends in `suffix` to the tests that end in the others."""
        store = Store(self.folder / "baselines")
        for baseline in [store.read(path) for path in store.files()]:
            for other in others if baseline.test.endswith(suffix) else ():
                store.save(replace(baseline, test=baseline.test.removesuffix(suffix) + other))

    def commit(self) -> None:
        """Commit all that is in the folder, which becomes a repository if it is none."""
        ignored = ("__pycache__", "results", "log.txt", "peer.json", "spyre-artifacts", ".*_cache")
        (self.folder / ".gitignore").write_text("\n".join(ignored))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Suite", "--allow-empty"]):
            subprocess.run([*git, *command], cwd=self.folder, check=True)

    def pytest(self, plugin: str, *options: str, green: bool = False, **variables: object) -> float:
        """With no other plugin. `green` raises where the run fails."""
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "", "CI": ""}
        env |= {name: str(value) for name, value in variables.items()}
        command = [sys.executable, "-m", "pytest", "-q", "-p", plugin, *options]
        start = time.perf_counter()
        with (self.folder / "log.txt").open("a") as log:
            subprocess.run(
                command, cwd=self.folder, env=os.environ | env, stdout=log, stderr=log, check=green
            )
        return time.perf_counter() - start
