"""A suite that was written for pytest-benchmark runs unedited."""

import json
import re
import subprocess
import sys

import pytest

from pytest_spyre_perf.plugin.pytest_benchmark import flags

SUITE = """
    import gc

    @pytest.mark.benchmark(group="calls", min_rounds=400, disable_gc=True, warmup=True)
    @pytest.mark.parametrize("size", [3])
    def test_call(benchmark, size):
        seen = set()
        def step(name):
            seen.add((gc.isenabled(), torch.is_grad_enabled()))
            return (work(), name)[1]
        assert benchmark(step, name="x") == "x"
        benchmark.extra_info["bytes"] = size
        assert seen == {(False, True)} and benchmark.params == {"size": 3}
        assert benchmark.stats.stats.mean == benchmark.stats["mean"] > 0.0019
        assert benchmark.stats["rounds"] >= 400

    def test_pedantic(benchmark):
        opened = []
        def setup():
            work(50)
            opened.append(1)
            return (opened,), {}
        def step(x): return (work(), len(x))[1]
        found = benchmark.pedantic(step, setup=setup, teardown=list.clear, rounds=3)
        assert (found, opened, benchmark.stats.stats.rounds) == (1, [], 3)
        assert benchmark.stats["max"] < 0.01

    def test_decorator(benchmark):
        @benchmark
        def result():
            return work()
        with pytest.raises(Exception, match="once"):
            benchmark(work)

    def test_generator(benchmark): benchmark(lambda: (work(), (x for x in "ab"))[1])
    def test_plain(): pass
"""


@pytest.mark.parametrize("installed", [True, False])
def test_an_unedited_suite_gains_baselines_and_verdicts(project, installed):
    project.with_plugins(*["pytest_benchmark.plugin"] * installed).write(SUITE)
    project.write("[pytest]\naddopts = --strict-markers --benchmark-disable", "pytest.ini")
    args = ["--spyre-benchmark", "--benchmark-enable"]
    recorded = project.record(*args, "--benchmark-json", "peer.json")
    assert ("5 passed" in recorded.text, "generator" in recorded.notes("test_generator")) == (
        True,
        True,
    )
    first = json.loads((project.path / "peer.json").read_text())["benchmarks"][0]
    assert (first["group"], first["extra_info"], first["param"]) == ("calls", {"bytes": 3}, "3")
    slower = project.gate(*args, "--benchmark-only", MS=4)
    assert (set(slower.verdicts.values()), "4 failed, 1 skipped" in slower.text) == (
        {"regressed"},
        True,
    )
    assert "--spyre-benchmark" in slower.results["test_pedantic"]["command"]


@pytest.mark.slow
def test_other_processes_and_workers_serve_it_too(project):
    project.with_plugins("pytest_benchmark.plugin", "xdist.plugin")
    project.write("def test_it(benchmark): benchmark(work)")
    run = project.run(
        "--spyre-benchmark", "--spyre-baseline-update", "--spyre-runs=2", "-n1", fresh=True
    )
    assert (run.only["verdict"], run.only["processes"]) == ("recorded", 2)


def test_without_our_flag_nothing_changes_and_with_it_no_flag_is_ignored(project):
    project.real_time().with_plugins("pytest_benchmark.plugin").write("""
        def test_it(benchmark):
            print("served by", type(benchmark).__module__, benchmark.enabled)
            assert benchmark(abs, -1) == 1
    """)
    theirs = project.run("-s", "--benchmark-max-time=0.01", "--benchmark-json=theirs.json")
    assert "1 ok" in project.command("diff", "theirs.json", "theirs.json", "--tolerance=500%").text
    assert ("by pytest_benchmark.fixture" in theirs.text, theirs.results) == (True, {})
    disabled = project.run("-s", "--spyre-benchmark", "--benchmark-disable")
    assert (disabled.code, "fixture False" in disabled.text, disabled.results) == (0, True, {})
    assert "1 skipped" in project.run("--spyre-benchmark", "--benchmark-skip").text
    refused = project.run(
        "--spyre-benchmark", "--benchmark-compare-fail=mean:5%", "--benchmark-warmup=off"
    )
    assert (refused.code, "--spyre-tolerance" in refused.text, "warmup=" in refused.text) == (
        4,
        True,
        True,
    )


def test_a_path_after_the_warmup_flag_is_not_swallowed(project):
    project.write("def test_it(benchmark):\n    benchmark(work)\n")
    run = project.run("--spyre-benchmark", "--benchmark-warmup", "test_it.py")
    assert (run.code, "write --benchmark-warmup=on" in run.text) == (4, True)


def test_every_flag_of_the_installed_release_is_known(tmp_path):
    command = [sys.executable, "-m", "pytest", "--help"]
    usage = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    theirs = set(re.findall(r"^  --benchmark-([a-z-]+)", usage, re.MULTILINE))
    honoured = {"skip", "only", "disable", "enable", "disable-gc", "max-time", "min-rounds", "json"}
    assert theirs - {name for names in flags._INSTEAD for name in names} == honoured


def test_weave_measures_a_method_and_bad_arguments_are_refused(project):
    pytest.importorskip("aspectlib")
    project.write("""
        class Model:
            def step(self): return work()

        def test_weave(benchmark_weave):
            benchmark_weave(Model.step, lazy=True)
            Model().step()

        def test_bad(benchmark):
            for keywords in ({"rounds": 0}, {"iterations": 1.5}, {"setup": list, "iterations": 2}):
                with pytest.raises(ValueError):
                    benchmark.pedantic(work, **keywords)
    """)
    assert project.record("--spyre-benchmark").value("test_weave") == pytest.approx(2, rel=0.01)
