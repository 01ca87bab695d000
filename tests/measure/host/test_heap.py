"""The state in which a measurement finds the heap."""

import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

MEASURED = """
import os, resource, numpy as np, torch
from pathlib import Path
from pytest_spyre_perf.devices import Cpu
from pytest_spyre_perf.measure.benchmark import warmed_up
from pytest_spyre_perf.measure.collectors.compile import CompileWatch
from pytest_spyre_perf.measure.bench import Bench
from pytest_spyre_perf.measure.request import Request
from pytest_spyre_perf.measure.workload import Workload

bench = Bench(Cpu(), CompileWatch(Path.cwd()), Path.cwd(), lambda _: None)
with warmed_up(bench, Request(Workload(lambda: None, (), {}))):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    tensor = torch.ones(1 << 20)
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
size = resource.getpagesize()
pages = tensor.nbytes // size
table = os.pread(os.open("/proc/self/pagemap", 0), 8 * pages, 8 * (tensor.data_ptr() // size))
frames = np.frombuffer(table, np.int64) & ((1 << 55) - 1)
print(faults / pages, np.mean(abs(np.diff(frames)) == 1), frames.any())
"""


@pytest.fixture(scope="module")
def new_tensor():
    """The shares of its pages that faulted and that follow each other, and whether that shows."""
    done = subprocess.run([sys.executable, "-c", MEASURED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    faulted, in_order, shown = done.stdout.split()
    return float(faulted), float(in_order), shown == "True"


def test_a_new_tensor_pays_no_page_faults(new_tensor):
    assert new_tensor[0] < 0.2


def test_a_new_tensor_s_physical_pages_are_in_no_order(new_tensor):
    with open("/sys/kernel/mm/transparent_hugepage/enabled") as setting:
        if not new_tensor[2] or "[always]" in setting.read():
            pytest.skip("needs the right to see physical addresses, and small pages")
    assert new_tensor[1] < 0.1
