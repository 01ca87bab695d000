"""The tests that run.py copies into a scratch repository, for both tools."""

import functools
import os

import pytest
import slowdown
import torch
from workloads import SETS

CASES = [
    pytest.param(kind, threads, id=f"{kind.__name__}-{threads}-{repeat}")
    for repeat in range(int(os.environ["REPEATS"]))
    for kind in SETS[os.environ["SET"]]
    for threads in ("one", "default")
][: int(os.environ.get("MOST", 1000))]
DEFAULT_THREADS = torch.get_num_threads()
built_once = functools.cache(lambda kind: kind())


def build(kind, threads):
    torch.set_num_threads(1 if threads == "one" else DEFAULT_THREADS)
    return slowdown.slowed(built_once(kind) if kind.__name__ == "minilm" else kind())


@pytest.mark.parametrize(("kind", "threads"), CASES)
def test_gate(spyre_profile, kind, threads):
    assert spyre_profile(build(kind, threads)) is not None


@pytest.mark.parametrize(("kind", "threads"), CASES)
def test_peer(benchmark, kind, threads):
    workload = build(kind, threads)
    with torch.no_grad():
        assert benchmark(workload) is not None
