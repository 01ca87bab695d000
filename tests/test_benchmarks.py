"""The benchmarks are run seldom, so these tests notice when the code has moved from under them."""

import importlib
import runpy
from pathlib import Path

import pytest

from benchmarks.history import bisect

ROOT = Path(__file__).parent.parent
SCRIPTS = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "benchmarks").rglob("*.py")
    if '__name__ == "__main__"' in path.read_text()
)


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_name_that_a_benchmark_imports_exists(script, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_SPYRE_SOURCE", str(tmp_path))
    assert importlib.import_module(script).__doc__


def test_the_history_that_bisect_searches_has_a_working_test_and_a_slowdown(tmp_path):
    commits = bisect.write_history(tmp_path, "pointwise", culprit=bisect.COMMITS)
    (result,), _ = bisect.Project(tmp_path).ours("last", "--spyre-work-only")
    assert len(commits) == bisect.COMMITS + 1
    assert result["metrics"]["ops"]["value"] > 0
    assert runpy.run_path(str(tmp_path / "slowdown.py"))["SLOWDOWN"] == 0.15
