"""The tests that run.py copies into a scratch repository, for both tools."""

import functools
import os
from pathlib import Path

import pytest
import torch
from workloads import KINDS, slowed

SLOWDOWN, EVERY = map(float, Path(__file__).with_name("slowdown.txt").read_text().split())
CASES = [
    pytest.param(kind, threads, id=f"{kind}-{threads}-{repeat}")
    for repeat in range(int(os.environ["REPEATS"]))
    for kind in os.environ["KINDS"].split()
    for threads in ("one", "default")
]
DEFAULT_THREADS = torch.get_num_threads()
BUILT_ONCE = {kind: functools.cache(KINDS[kind]) for kind in ("granite", "minilm")}


def build(kind, threads):
    torch.set_num_threads(1 if threads == "one" else DEFAULT_THREADS)
    return (KINDS | BUILT_ONCE)[kind]()


# The spin is Python that counting would see, and these figures are the stopwatch's.
@pytest.mark.perf_budget(tolerance={"work": None})
@pytest.mark.parametrize(("kind", "threads"), CASES)
def test_gate(spyre_profile, kind, threads):
    assert spyre_profile(slowed(build(kind, threads), SLOWDOWN, int(EVERY))) is not None


@pytest.mark.parametrize(("kind", "threads"), CASES)
def test_compare(spyre_profile, kind, threads):
    workload = build(kind, threads)
    assert (
        spyre_profile.compare(slowed(workload, 0), slowed(workload, SLOWDOWN, int(EVERY))).speedup
        > 0
    )


@pytest.mark.parametrize(("kind", "threads"), CASES)
def test_peer(benchmark, kind, threads):
    workload = slowed(build(kind, threads), SLOWDOWN, int(EVERY))
    with torch.no_grad():
        workload()  # pytest-benchmark would time the compile.
        assert benchmark(workload) is not None
