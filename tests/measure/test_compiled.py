"""torch.compile. Most use Dynamo with a backend that only costs virtual time."""

import pytest
import torch
from pytest import approx

BACKEND = """
graphs = []

def backend(graph, inputs):
    graphs.append(any(isinstance(each, torch.SymInt) for each in inputs))
    work(500)
    return lambda *args: (work(), graph(*args))[1]

def double(x):
    return x * 2

compiled = torch.compile(double, backend=backend)
static = torch.compile(double, backend=backend, dynamic=False)
"""


def write(project, source):
    path = project.write(source)
    path.write_text(path.read_text() + BACKEND)


def test_each_test_compiles_afresh_and_a_fall_back_is_an_error(project):
    write(
        project,
        """
        @pytest.mark.parametrize("size", range(2, 12))
        def test_shape(spyre_profile, size):
            graphs.clear()
            spyre_profile(compiled, torch.ones(size))
            assert set(graphs) == {False}

        def test_all_shapes(spyre_profile):
            spyre_profile(lambda: [static(torch.ones(size)) for size in range(2, 12)])
        """,
    )
    run = project.gate("--spyre-baseline-update")
    assert list(run.verdicts.values()) == ["recorded"] * 10 + ["error"]
    assert run.value("test_shape[11]") == approx(2, rel=0.01)
    assert run.value("test_shape[11]", "first_call") > 500
    assert "fell back to eager" in run.results["test_all_shapes"]["reason"]


@pytest.mark.skipif(torch.__version__ < "2.8", reason="watching a call compiles it once more")
def test_keep_compiled_shares_a_compile_and_still_sees_a_fall_back(project):
    write(
        project,
        """
        @pytest.mark.parametrize("size", [2, 2, *range(3, 12)])
        def test_it(spyre_profile, size):
            spyre_profile(lambda x: (work(0.5), static(x)), torch.ones(size))
        """,
    )
    results = list(project.gate("--spyre-keep-compiled").results.values())
    assert results[1]["metrics"]["first_call"]["value"] < 10
    assert [result["verdict"] for result in results] == ["not-compared"] * 9 + ["error"] * 2


def test_a_late_recompile_is_named_and_kept_out_of_the_samples(project):
    write(
        project,
        """
        def scale(x, flag):
            return x * 2 if flag else x * 3

        def test_it(spyre_profile):
            step, calls = torch.compile(scale, backend=backend), iter(range(10**9))
            flipping = lambda: step(torch.ones(2), next(calls) > 50)
            spyre_profile.measure(flipping, warmup=5, iterations=30)
        """,
    )
    run = project.record()
    assert "recompiled after warm-up" in run.notes("test_it")
    assert "scale (test_it.py" in run.notes("test_it")
    assert max(run.only["charts"]["samples_ms"]) < 3


def test_a_new_graph_break_fails_by_default_and_can_be_budgeted(project):
    write(
        project,
        """
        BREAK = bool(os.environ.get("BREAK"))

        def model(x):
            x = x + 1
            if BREAK:
                torch._dynamo.graph_break()
            return x * 2

        @perf_budget(tolerance="900%")
        def test_default(spyre_profile):
            spyre_profile(torch.compile(model, backend=backend), torch.ones(2))

        @perf_budget(tolerance=None, graph_breaks=0)
        def test_counted(spyre_profile):
            spyre_profile(torch.compile(model, backend=backend), torch.ones(2))

        @perf_budget(tolerance=None, compile_s=1e-6)
        def test_compile(spyre_profile): spyre_profile(compiled, torch.ones(2))
        """,
    )
    project.record("-k", "not test_compile")
    run = project.gate(BREAK=1)
    assert list(run.verdicts.values()) == ["regressed", "over-budget", "over-budget"]
    assert "new graph break at test_it.py:11" in run.notes("test_default")
    assert "compile time" in run.results["test_compile"]["reason"]
    stages = run.results["test_compile"]["artifacts"][-1]
    assert "compile" in (project.path / stages).read_text()
