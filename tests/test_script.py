"""`standalone()`, with no pytest run."""

import subprocess
import sys

SCRIPT = """
import sys, time, torch
from pytest_spyre_perf import Measurement, standalone

profile, x = standalone("cpu"), torch.ones(32, 32)
for _ in range(2):
    found = profile.measure(torch.mm, (x, x), name="<b>", items=32, iterations=5)
assert isinstance(found, Measurement) and found.wall_ms > 0 and found.output[0, 0] == 32
assert "<th>&lt;b&gt;" in found._repr_html_()
print(found)
compared = profile.compare(lambda: x + x, lambda: time.sleep(0.005))
assert compared.speedup > 5
print(compared)
print(standalone("meta").measure(torch.relu, (x.to("meta"),)))
assert "pytest" not in sys.modules
"""


def test_a_script_measures_compares_and_prints_tables(project):
    project.set(TMPDIR=project.outside / "tmp")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for said in ("65.5 kFLOP", "top ops", "aten::mm", "throughput", "speed-up", "aten::relu"):
        assert said in done.stdout
    assert not [*project.outside.glob("tmp/spyre*"), *project.path.glob("baselines")]


def test_a_call_whose_flops_cannot_be_counted_is_shown_without_them(tmp_path):
    script = """
import torch
from pytest_spyre_perf import standalone

@torch.library.custom_op("own::copy", mutates_args=())
def copy(x: torch.Tensor) -> torch.Tensor:
    return x.clone()

print(standalone("cpu").measure(copy, (torch.ones(8),), warmup=1, iterations=2))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    names = [line.split()[0] for line in done.stdout.splitlines() if line.strip()]
    assert "ops" in names and "flops" not in names
