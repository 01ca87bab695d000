"""The plan of compiled code, with the real Inductor. Only the last test builds a binary."""

import json
import shutil

import pytest
from pytest import approx

ONLY = "--spyre-compile-only"
MODEL = """
import os, torch
from torch.nn import functional

def block(x, weight):
    hidden = x @ weight
    hidden = functional.silu(hidden)
    return hidden @ weight
"""
TEST = """
import model
def test_it(spyre_profile):
    out = spyre_profile(torch.compile(model.block), torch.ones(128, 64), torch.ones(64, 64))
    assert out.shape == (128, 64)
    assert out.sum() > 0
"""
COMPILER = """
import os, torch
from torch._inductor import config

def quadratic(graph):
    for _ in range(1500):
        [node.args == other.args for node in graph.nodes for other in graph.nodes]

if name := os.environ.get("PASS"):
    config.post_grad_custom_post_pass = globals()[name]
"""
pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="Inductor asks g++ its version")


@pytest.fixture
def compiled(project):
    project.write(MODEL, "model.py")
    project.write(COMPILER, "conftest.py")
    project.write(TEST)
    return project


def artifact(project, result, name):
    (path,) = [path for path in result["artifacts"] if path.endswith(name)]
    return (project.path / path).read_text()


def built_kernels(cache):
    """On a CPU with AVX-512, Inductor also builds tiny programs that try its instructions."""
    sources = (binary.with_suffix(".cpp") for binary in cache.rglob("*.so"))
    return [source for source in sources if "_chk_kernel" not in source.read_text()]


def test_a_plan_is_equal_after_a_harmless_edit_and_names_the_line_or_pass_that_is_not(compiled):
    cache = compiled.outside / "cache"
    compiled.set(TORCHINDUCTOR_CACHE_DIR=cache)
    recorded = compiled.record(ONLY).only
    metrics = {name: metric["value"] for name, metric in recorded["metrics"].items()}
    assert (metrics["kernels"], metrics["flops"]) == (3, approx(4 * 128 * 64 * 64, rel=0.03))
    assert metrics["plan_bytes"] == approx(4 * (6 * 128 * 64 + 2 * 64 * 64) / 2**20)
    assert "ended at an assertion" in recorded["notes"][0]
    assert not built_kernels(cache)

    edited = MODEL.replace("(hidden)", "(hidden.clone())\n    dead = hidden.exp()")
    compiled.write(f"\n\n{edited}", "model.py")
    same = compiled.gate(ONLY, "--spyre-tolerance=50%", OMP_NUM_THREADS=2, PYTHONHASHSEED=7)
    assert same.only["plan"] == {"digest": recorded["plan"]["digest"], "changed": False}
    assert (same.code, same.only["metrics"]["work"]["change"]) == (0, 0)
    assert "plans: 1 the same, 0 better, 0 worse" in same.text
    assert "test_it" not in compiled.command("changed", compiled.outside / "results.json").text

    compiled.write(MODEL, "model.py")
    slow_pass = compiled.gate(ONLY, PASS="quadratic").only
    assert (slow_pass["verdict"], slow_pass["plan"]["changed"]) == ("regressed", False)
    assert slow_pass["causes"][0]["name"] == "quadratic"

    compiled.write(MODEL.replace("silu(hidden)", "silu(hidden).sort()[0]"), "model.py")
    run = compiled.gate(ONLY, "--spyre-markdown=comment.md", "--spyre-html=page.html")
    assert (run.code, run.only["metrics"]["plan_bytes"]["verdict"]) == (1, "regressed")
    assert run.only["causes"][0]["source"] == "model.py:7"
    assert "+ 1 x fallback aten::sort" in artifact(compiled, run.only, "plan.diff")
    assert "model.py:6" in artifact(compiled, run.only, "plan.txt")
    assert "extern_kernels.mm" in artifact(compiled, run.only, "output_code/graph_0.py")
    for text in (
        run.text,
        *((compiled.path / name).read_text() for name in ("comment.md", "page.html")),
    ):
        assert "plans: 0 the same, 0 better, 1 worse" in text
    listed = compiled.command("changed", compiled.outside / "results.json")
    assert listed.text == "test_it.py::test_it\n"


def test_a_change_to_the_compiler_is_found_against_a_revision(compiled):
    marker = "pytestmark = perf_budget(tolerance={'compile_calls': None})"
    compiled.write(TEST + marker)
    compiled.commit()
    compiled.write(f"{COMPILER}\nconfig.cpp.simdlen = 1", "conftest.py")
    result = compiled.run(ONLY, "--spyre-against=HEAD").only
    assert result["plan"]["changed"]
    assert "at::vec" in artifact(compiled, result, "output_code/base_graph_0.py")
    assert "at::vec" not in artifact(compiled, result, "output_code/graph_0.py")


def test_breaks_backward_graphs_dynamic_shapes_eager_code_and_other_backends(project):
    project.write("""
        pytestmark = perf_budget(tolerance={"compile_calls": None})

        def broken(x):
            y = x.t().contiguous()
            torch._dynamo.graph_break()
            return y.cos()

        def test_dynamic(spyre_profile):
            step = torch.compile(broken, dynamic=True)
            step(torch.ones(5, 7))
            spyre_profile(lambda x: step(x + 1), torch.ones(512, 256))

        @pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
        def test_backward(spyre_profile, backend):
            weight = torch.ones(64, 64, requires_grad=True)
            product = torch.compile(lambda x: x @ weight, backend=backend)
            x = torch.ones(32, 64)
            spyre_profile.measure(lambda: torch.autograd.grad(product(x), weight, x), grad=True)

        def test_opaque(spyre_profile):
            backend = lambda graph, inputs: lambda x: (x,)
            spyre_profile(torch.compile(lambda x: x.sin().cos(), backend=backend), torch.ones(2))

        @torch.library.custom_op("demo::counted", mutates_args=())
        def counted(x: torch.Tensor) -> torch.Tensor:
            raise SystemExit("a kernel ran")
        counted.register_fake(torch.empty_like)

        def test_nothing_runs_and_no_weight_is_filled(spyre_profile):
            import psutil
            layer = torch.nn.Linear(16384, 32768)
            spyre_profile(torch.compile(lambda x: counted(layer(x))), torch.ones(1, 16384))
            if psutil.Process().memory_info().rss > 1.5e9:
                raise MemoryError
    """)
    run = project.record(ONLY)
    found = {
        test: {name: metric["value"] for name, metric in result["metrics"].items()}
        for test, result in run.results.items()
    }
    dynamic = found["test_dynamic"]
    assert [dynamic[name] for name in ("kernels", "ops", "relayouts")] == [2, 3, 1]
    assert (dynamic["plan_bytes"], dynamic["traffic"]) == (2, 3)
    for backend in ("inductor", "aot_eager"):
        backward = found[f"test_backward[{backend}]"]
        assert (backward["kernels"], backward["flops"]) == (2, 4 * 32 * 64 * 64)
    assert found["test_opaque"]["kernels"] == 2
    assert "FLOPs leave out cos, sin" in run.notes("test_opaque")


def test_compile_calls_do_not_depend_on_the_tests_before(project):
    project.write("""
        @pytest.mark.parametrize("name", ["softmax", "cumsum", "log_softmax"])
        def test_it(spyre_profile, name):
            spyre_profile(torch.compile(lambda x: getattr(x @ x, name)(1)), torch.ones(64, 64))
    """)
    project.record(ONLY)
    tests = [f"test_it.py::test_it[{name}]" for name in ("log_softmax", "softmax")]
    for result in project.gate(ONLY, *tests).results.values():
        assert abs(result["metrics"]["compile_calls"]["change"]) < 0.002


def test_a_plan_that_cannot_be_read_is_a_note_beside_the_stopwatch_and_else_an_error(project):
    project.write("""
        from pytest_spyre_perf.torch_private import compiler_hooks
        if os.environ.get("NEW_TORCH"):
            compiler_hooks.scheduled_node = lambda node: node.has_moved
        def test_it(spyre_profile):
            product = torch.compile(torch.mm)
            spyre_profile(lambda x: (work(), product(x, x)), torch.ones(8, 8))
    """)
    project.record()
    timed = project.gate(NEW_TORCH=1)
    assert (timed.code, timed.only["verdict"]) == (0, "ok")
    assert "its plan cannot be read" in timed.notes("test_it")
    assert project.gate(ONLY, NEW_TORCH=1).only["verdict"] == "error"


def test_compiled_work_of_an_earlier_release_must_be_recorded_again(project):
    project.write("""
        def test_it(spyre_profile):
            spyre_profile(torch.compile(torch.sin, backend="eager"), torch.ones(2))
    """)
    project.record("--spyre-work-only")

    def as_counted_eagerly(baseline):
        baseline["work"] |= {"compiled": True, "plan": None}

    project.edit_baselines(as_counted_eagerly)
    run = project.gate("--spyre-work-only")
    assert (run.code, "record again" in run.only["reason"]) == (1, True)


def test_a_warm_cache_never_replays_the_kernels_of_an_older_compiler(project):
    project.real_time()
    project.set(TORCHINDUCTOR_FX_GRAPH_CACHE=1)
    project.write("""
        from torch._inductor import lowering

        if os.environ.get("NEW_COMPILER"):
            sin = lowering.lowerings[torch.ops.aten.sin.default]
            cos = lowering.lowerings[torch.ops.aten.cos.default]
            def slow(x):
                for _ in range(12):
                    x = sin(x)
                return cos(x)
            lowering.lowerings[torch.ops.aten.neg.default] = slow

        def test_it(spyre_profile):
            step = torch.compile(lambda x: -x)
            print("computed", spyre_profile(step, torch.zeros(1 << 18))[0].item() + 0)
    """)
    assert "computed 0.0" in project.record("-s", "--spyre-work-only").text
    run = project.gate("-s", "--spyre-work-only", NEW_COMPILER=1)
    assert "computed 1.0" in run.text
    assert (run.code, run.only["plan"]["changed"]) == (1, True)
    assert run.only["metrics"]["work"]["change"] > 1
    assert "lambda x: -x" in run.only["causes"][0]["code"]


@pytest.mark.slow
def test_compiling_alone_serves_xdist_history_and_bisect(compiled):
    compiled.commit()
    compiled.record(ONLY)
    for source in (
        f"{MODEL}\n# A comment.",
        MODEL.replace("silu(hidden)", "silu(hidden).sort()[0]"),
    ):
        compiled.write(source, "model.py")
        compiled.commit()
    compiled.with_plugins("xdist.plugin")
    assert compiled.gate(ONLY, "-n1", "--spyre-history=history").only["verdict"] == "regressed"
    shown = json.loads(compiled.command("history", "show", "--store=history", "--json").text)
    assert {"plan_bytes", "compile_calls"} <= {series["metric"] for series in shown["series"]}
    compiled.write(TEST + "pytestmark = perf_budget(tolerance={'compile_calls': None})")
    found = compiled.command("bisect", "HEAD~2", "HEAD", "--json=culprits.json", "--", ONLY)
    assert found.code == 1, found.text
    culprits = (compiled.path / "culprits.json").read_text()
    assert compiled.git("rev-parse", "HEAD").strip() in culprits
    assert compiled.git("rev-parse", "HEAD~").strip() not in culprits


def test_an_eager_step_is_counted_alike_whether_or_not_something_else_was_compiled(project):
    project.write("""
        @pytest.mark.parametrize("compiles", [False, True])
        def test_it(spyre_profile, compiles):
            if compiles:
                torch.compile(torch.sin, backend="eager")(torch.ones(2))
            layer = torch.nn.Linear(4, 4)
            step = torch.compiler.disable(lambda x: layer(x))
            spyre_profile(step, torch.ones(2, 4))
    """)
    plain, beside = (r["metrics"] for r in project.record("--spyre-work-only").results.values())
    assert plain == beside
