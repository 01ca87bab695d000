"""The tests that run.py copies into a scratch project, for both tools."""

import linecache
import os
import sys
import time
import types
from pathlib import Path

import pytest
import torch
from edits import EDITS

HERE = Path(__file__).parent
REPEATS = range(int(os.environ.get("REPEATS", 1)))
CASES = pytest.mark.parametrize("case", EDITS)


def build(case, name="model"):
    """Every edit of a model is made in the same file, as a pull request's would be."""
    source = (HERE / "models" / f"{case.partition('-')[0]}.py").read_text()
    assert EDITS[case][0] in source
    (path := HERE / f"{name}.py").write_text(source.replace(*EDITS[case]))
    linecache.clearcache()
    torch.manual_seed(0)
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module.build()


@pytest.mark.perf_budget(tolerance={"work": "3%"})
@CASES
@pytest.mark.parametrize("repeat", REPEATS)
def test_gate(spyre_profile, repeat, case, monkeypatch):
    from pytest_spyre_perf.measure.instruments.counts import Counts

    def timed(self, *args, read=Counts.read):
        start, reading = time.perf_counter(), read(self, *args)
        with (HERE / "counting.txt").open("a") as log:
            print(time.perf_counter() - start, file=log)
        return reading

    monkeypatch.setattr(Counts, "read", timed)
    spyre_profile(build(case))


@CASES
@pytest.mark.parametrize("repeat", REPEATS)
def test_truth(spyre_profile, repeat, case):
    spyre_profile.compare(build(f"{case.partition('-')[0]}-same", "before"), build(case))


@CASES
@pytest.mark.parametrize("repeat", REPEATS)
def test_peer(benchmark, repeat, case):
    if case.startswith("mixer"):
        torch.compiler.reset()
    with torch.no_grad():
        (workload := build(case))()  # pytest-benchmark would time the compile.
        benchmark(workload)
