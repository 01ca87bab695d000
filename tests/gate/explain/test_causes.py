"""A red test names its cause."""

import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import torch
from planted import KINDS

from pytest_spyre_perf.gate.explain.causes import rank
from pytest_spyre_perf.gate.explain.diagnosis import diagnose
from pytest_spyre_perf.model import Cause, Entry, Environment, Metric, Process, Profile, Run


@pytest.mark.parametrize("where", ["eager", "compiled", "card"])
def test_the_planted_cause_comes_first(project, where):
    if where != "eager" and not shutil.which("g++"):
        pytest.skip("it needs g++")
    if where == "card" and torch.__version__ < (2, 13):
        pytest.skip("the stand-in card needs torch 2.13")
    project.with_card() if where == "card" else project.real_time()
    shutil.copy(Path(__file__).with_name("planted.py"), project.path / "test_planted.py")
    project.write("[pytest]\nspyre_max_time = 0.15\nspyre_fail_on = none", "pytest.ini")
    project.set(WHERE=where)
    project.record()
    run = project.gate(PLANT=1)
    results = {name[13:-1]: result for name, result in run.results.items()}
    assert set(results) == {kind for kind, (*_, place) in KINDS.items() if place == where}
    first = {kind: result["causes"][0]["name"] for kind, result in results.items()}
    assert not {k: name for k, name in first.items() if not fnmatchcase(name, KINDS[k][1])}
    if where == "eager":
        op, *rest = results["wider_layer"]["causes"]
        assert "float32[8000,160]" in op["inputs"][1]
        module = next(cause["name"] for cause in rest if cause["kind"] == "module")
        assert module == "1.mlp.0 (Linear in Sequential)"
        assert "copies added the most" in results["hidden_copy"]["diagnosis"][0]
    if where == "compiled":
        assert any("new graph break" in note for note in results["graph_break"]["notes"])
    if where == "card":
        assert any("idle gaps" in line for line in results["sync_per_step"]["diagnosis"])


@pytest.mark.parametrize(
    ("cpu_ms", "queued", "said"), [(9, 0, ["host-bound"]), (2, 0, ["waiting"]), (2, 0.7, [])]
)
def test_python_time_is_told_from_a_wait_and_from_a_busy_machine(cpu_ms, queued, said):
    timings = Process({}, queueing=queued)
    run = Run(timings, Environment("cpu", {}, {}, {}), "", None)
    metrics = {"wall": Metric(10, "ms", "regressed"), "cpu": Metric(cpu_ms, "ms", "ok")}
    lines = diagnose(run, None, None, metrics, [Cause("python", "python", 5)], ())
    assert [line.partition(":")[0] for line in lines] == said


def test_a_slower_stopwatch_with_the_same_work_still_names_the_line(project):
    project.real_time().write("""
        def step(x, seconds=float(os.environ.get("MS", 2)) / 1e3):
            y = x + 1
            time.sleep(seconds)
            return y * 2

        def test_it(spyre_profile): spyre_profile(step, torch.ones(6))
    """)
    project.record("--spyre-max-time=0.2")
    result = project.gate("--spyre-max-time=0.2", MS=40).only
    cause, wall = result["causes"][0], result["metrics"]["wall"]
    assert (cause["name"], cause["source"]) == ("python", "test_it.py:7")
    assert cause["change_ms"] <= 1.001 * (wall["value"] - wall["baseline"])
    assert "Dynamo" not in "".join(result["diagnosis"])


def test_stalls_in_the_whole_model_do_not_hide_the_module_that_changed():
    def profile(**times):
        kinds = {"mm": "op", "head": "module", "Model": "module"}
        return Profile(1, tuple(Entry(n, kinds[n], 1, ms, ms) for n, ms in times.items()))

    causes = rank(profile(mm=1, head=1, Model=2), profile(mm=9, head=9, Model=19))
    assert [cause.name for cause in causes] == ["mm", "head"]


def test_priced_causes_hold_no_more_than_the_change_that_the_stopwatch_saw(project):
    source = """
        def step():
            work(2)
            {}
        def test_it(spyre_profile): spyre_profile(step)
    """
    project.write(source.format("pass"))
    project.record()
    # The call's ops are timed on a clock that runs twice as fast as it did for the baseline.
    project.write(
        "from pytest_spyre_perf.system.clock import CLOCK\n"
        "CLOCK.op_ns = lambda read=CLOCK.op_ns: 2 * read()",
        "conftest.py",
    )
    project.write(source.format("work(6)"))
    result = project.gate().only
    assert result["metrics"]["work"]["change"] == pytest.approx(7, rel=0.01)
    (cause,) = result["causes"]
    assert cause["change_ms"] == pytest.approx(6, rel=0.01)
