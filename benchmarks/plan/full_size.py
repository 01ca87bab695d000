"""What gating compiled Granite 8B costs, against a bare compile that runs at the same time.

    python -m benchmarks.plan.full_size    # about three minutes

The bare compile builds no binary either, and it stops when the code has been generated.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..harness import OURS

EXAMPLE = Path(__file__).parents[2] / "examples" / "test_granite_8b.py"
BARE = """
import types, pytest, torch
from pytest_spyre_perf.torch_private.hollow import nothing_computed

class Bare:
    device = torch.device("cpu")
    def __call__(self, fn, *args, **kwargs):
        with torch.no_grad():
            return fn(*args, **kwargs)
    def measure(self, fn, args, setup):
        return types.SimpleNamespace(output=self(fn, *args, **setup()))

def pytest_addoption(parser):
    parser.addoption("--spyre-compile-only", action="store_true")

@pytest.fixture
def spyre_profile():
    torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
    with nothing_computed():
        yield Bare()
"""


def start(folder: Path, test: str, *options: str) -> subprocess.Popen[bytes]:
    shutil.copy(EXAMPLE, folder)
    command = [sys.executable, "-m", "pytest", "-q", "-k", test, "--spyre-compile-only", *options]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def main() -> None:
    for test in ("test_prefill", "test_decode"):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as bare:
            Path(bare, "conftest.py").write_text(f"import torch._inductor.compile_fx\n{BARE}")
            began = time.perf_counter()
            sides = {
                start(Path(ours), test, "-p", OURS, "--spyre-baseline-update").pid: "gated",
                start(Path(bare), test).pid: "bare",
            }
            for _ in sides:
                pid, status, usage = os.wait3(0)
                assert not status, f"the {sides[pid]} run failed"
                seconds, mib = time.perf_counter() - began, usage.ru_maxrss / 1024
                print(f"{test}, {sides[pid]}: {seconds:.1f} s, {mib:.0f} MiB", flush=True)
            size = sum(file.stat().st_size for file in Path(ours).glob("baselines/**/*.json"))
            print(f"Its baseline has {size / 1024:.0f} KiB.")


if __name__ == "__main__":
    main()
