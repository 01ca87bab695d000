"""torch-spyre's real compiler over our substitute. TORCH_SPYRE_SOURCE names a clone of it.

The figures are those of its commit 9a6b71e4.
"""

import os
import shutil
from pathlib import Path

import pytest

SOURCE = os.environ.get("TORCH_SPYRE_SOURCE", "")
NO_CARD = ("--spyre-device=spyre", "--spyre-compile-only")
pytestmark = pytest.mark.skipif(not SOURCE, reason="TORCH_SPYRE_SOURCE is not set")

SUITE = """
    from torch.nn import functional

    pytestmark = perf_budget(tolerance={"compile_calls": None})

    def on_card(*size):
        return torch.ones(size, dtype=torch.float16).to("spyre")

    def test_softmax(spyre_profile):
        spyre_profile(torch.compile(lambda x: x.softmax(-1)), on_card(4096, 2048))

    def test_attention(spyre_profile):
        attend = torch.compile(functional.scaled_dot_product_attention)
        spyre_profile(attend, *(on_card(1, 8, 256, 64) for _ in range(3)))

    def layer(x, first, second, query, key, value, output, gate, up, down):
        linear, normed = functional.linear, functional.rms_norm(x, [4096], first, 1e-5)
        heads = [linear(normed, w).view(1, 512, -1, 128) for w in (query, key, value)]
        heads = [each.transpose(1, 2) for each in heads]
        attended = functional.scaled_dot_product_attention(*heads, enable_gqa=True)
        x = x + linear(attended.transpose(1, 2).reshape(x.shape), output)
        normed = functional.rms_norm(x, [4096], second, 1e-5)
        return x + linear(functional.silu(linear(normed, gate)) * linear(normed, up), down)

    def test_layer(spyre_profile):
        weights = [on_card(rows, 4096) for rows in (4096, 1024, 1024, 4096, 12800, 12800)]
        tensors = on_card(1, 512, 4096), on_card(4096), on_card(4096), *weights
        spyre_profile(torch.compile(layer), *tensors, on_card(4096, 12800))

    @pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
    def test_eager(spyre_profile, mode):
        x, weight = on_card(256, 512), on_card(512)

        @mode()
        def step():
            normed = functional.rms_norm(x, [512], weight)
            return (normed + x).exp()

        spyre_profile(step)
"""


@pytest.fixture
def suite(project):
    project.real_time().set(PYTEST_PLUGINS="pytest_spyre_perf.plugin", PYTHONPATH=SOURCE)
    project.write(SUITE)
    return project


def record(project, selected, **variables):
    recorded = project.run(
        *NO_CARD, "--spyre-baseline-update", "-k", selected, fresh=True, **variables
    )
    assert recorded.code == 0
    return recorded


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, {"test_softmax": (320.0, 33.6), "test_attention": (48.5, 5.2)}),
        ({"LX_PLANNING": 0}, {"test_softmax": (1145.3, 136.3), "test_attention": (192.7, 21.2)}),
        ({"SENCORES": 4}, {"test_softmax": (1071.8, 134.2)}),
        ({}, {"test_layer": (12986, 1373)}),
    ],
    ids=["default", "no-lx", "four-cores", "layer"],
)
def test_the_microseconds_and_megabytes_are_the_cost_model_s(suite, variables, expected):
    recorded = record(suite, " or ".join(expected), **variables)
    for test, figures in expected.items():
        microseconds = recorded.value(test, "device") * 1000
        megabytes = recorded.value(test, "plan_bytes") * 2**20 / 1e6
        assert (microseconds, megabytes) == pytest.approx(figures, rel=1e-3, abs=0.05)


def test_eager_ops_have_plans_and_other_processes_make_the_same_ones(suite):
    recorded = record(suite, "eager or attention", PYTHONHASHSEED=1)
    assert recorded.value("test_eager[no_grad]", "device") > 0
    assert recorded.value("test_eager[inference_mode]", "plan_bytes") > 0
    gated = suite.run(*NO_CARD, "-k", "eager or attention", fresh=True, PYTHONHASHSEED=2)
    assert [(r["verdict"], r["same_work"], r["notes"]) for r in gated.results.values()] == [
        ("ok", True, [])
    ] * 3


def test_the_layouts_are_those_that_its_own_tests_expect(suite):
    """Its other tests copy values to the card and back, which takes a card."""
    shutil.copy(Path(SOURCE) / "tests/tensor/test_tensor_layout.py", suite.path / "theirs.py")
    suite.write("""
        import re, unittest, theirs

        def test_it(spyre_profile):
            tests = unittest.defaultTestLoader.loadTestsFromModule(theirs)
            on_a_card = re.compile("test_to_|layout_patched|add_with|layout_guard")
            chosen = [test for case in tests for test in case if not on_a_card.search(test.id())]
            result = unittest.TestSuite(chosen).run(unittest.TestResult())
            assert (result.testsRun, result.failures, result.errors) == (10, [], [])
            spyre_profile(torch.exp, torch.ones(64, dtype=torch.float16).to("spyre"))
    """)
    record(suite, "test_it")


def test_doctor_says_that_it_works(project):
    checked = project.command("doctor", "--compiler", SOURCE)
    assert (checked.code, "works with no card" in checked.text) == (0, True)


def test_bisect_finds_the_compiler_s_commit_in_its_own_repository(suite):
    suite.set(PYTHONPATH="")
    shutil.copytree(Path(SOURCE) / "torch_spyre", suite.path / "torch_spyre")
    suite.commit()
    commits = []
    for change in ("# One.", "def _maybe_scratchpad_planning(graph): pass", "# Two."):
        with (suite.path / "torch_spyre/_inductor/passes.py").open("a") as passes:
            passes.write(f"\n{change}\n")
        suite.commit()
        commits.append(suite.git("rev-parse", "--short", "HEAD").strip())
    test = "test_it.py::test_softmax"
    red = suite.run(*NO_CARD, "--spyre-against=HEAD~3", test, fresh=True)
    assert (red.code, red.only["metrics"]["device"]["change"]) == (1, pytest.approx(2.58, abs=0.01))
    found = suite.command("bisect", "HEAD~3", "HEAD", "--", test, *NO_CARD)
    print(found.text)
    assert commits[1] in found.text.strip().splitlines()[-1]
