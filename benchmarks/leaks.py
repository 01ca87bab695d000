"""Planted leaks and look-alikes in small public architectures, and what looking for them costs.

    python -m benchmarks.leaks FOLDER

Every call is timed, as by default. It takes about ten minutes.
"""

import sys
from pathlib import Path

from tabulate import tabulate

from .harness import Project

SUITE = """
import collections, functools, itertools, os, time
import numpy, pytest, torch
from benchmarks.counts.suite import build
from pytest_spyre_perf import perf_budget
from pytest_spyre_perf.measure.instruments.leak import Leak

KEPT, TURN, RECENT, TOTAL = [], itertools.count(), collections.deque(maxlen=50), [0]
CACHED = functools.lru_cache(maxsize=32)(lambda key: torch.ones(1024))
WEIGHT = torch.ones(8, requires_grad=True)

def tensor_1_kib(): KEPT.append(torch.ones(256))
def tensor_1_mib(): KEPT.append(torch.ones(512, 512))
def view_of_a_tensor(): KEPT.append(torch.ones(1024)[0])
def every_4th(): next(TURN) % 4 or KEPT.append(torch.ones(1024))
def every_25th(): next(TURN) % 25 or KEPT.append(torch.ones(6400))
def bytes_1_kib(): KEPT.append(bytes(1024))
def array_4_kib(): KEPT.append(numpy.ones(512))
def small_objects(): KEPT.append({str(i): float(i) for i in range(10, 24)})
@torch.enable_grad()
def autograd_history(): TOTAL[0] = TOTAL[0] + WEIGHT.exp().sum()
def no_nothing(): pass
def no_deque(): RECENT.append(torch.ones(1024))
def no_lru_cache(): CACHED(next(TURN))
def no_cycle(): cycle = [torch.ones(1024)]; cycle.append(cycle)
def no_loss_log(): KEPT.append(time.time())
EXTRAS = [f for f in [*globals().values()] if getattr(f, "__module__", "") == __name__]
EXTRAS.remove(CACHED)

@pytest.fixture(autouse=True)
def timed(monkeypatch, request):
    read, spent, start = Leak.read, [], time.perf_counter()
    def timed_read(*args):
        before, reading = time.perf_counter(), read(*args)
        spent.append(time.perf_counter() - before)
        return reading
    monkeypatch.setattr(Leak, "read", timed_read)
    yield
    KEPT.clear(); RECENT.clear(); CACHED.cache_clear(); TOTAL[0] = 0
    if "no_nothing" in request.node.name:
        print(sum(spent), time.perf_counter() - start, file=open("seconds.txt", "a"))

@perf_budget(tolerance=None, leak_mb=1000 / 2**20)
@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("name", ["qwen3", "t5", "deberta-v2", "phi3"])
def test_it(spyre_profile, name, extra):
    (model, output), trains = build(name), name in ("t5", "phi3")

    def step():
        result = output(model)
        if trains:
            result.square().mean().backward()
        extra()

    spyre_profile.measure(step, setup=model.zero_grad if trains else None, grad=trains)
"""


def main(folder: Path) -> None:
    project, log = Project(folder), folder / "seconds.txt"
    (folder / "test_leaks.py").write_text(SUITE)
    log.unlink(missing_ok=True)
    path = f"pythonpath={Path(__file__).parents[1]}"
    results, _ = project.ours("leaks", "-o", path, "--spyre-runs=1", OMP_NUM_THREADS=1)
    rows: dict[str, list] = {}
    for result in results:
        name = result["test"].rpartition("-")[2].removesuffix("]")
        row = rows.setdefault(name, [name, 0, 0, 0])
        row[1] += 1
        row[2] += result["verdict"] == "over-budget"
        row[3] += any(f"def {name}(" in (each["code"] or "") for each in result["causes"][:1])
    print(tabulate(rows.values(), ("planted (no_ is no leak)", "tests", "red", "right line first")))
    spent, whole = map(sum, zip(*(map(float, line.split()) for line in log.open()), strict=True))
    print(f"Looking for a leak added {spent / (whole - spent):.1%} to tests with nothing planted.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
