"""Gating a compiler with no card, on a toy that has the outline of torch-spyre."""

import shutil

import pytest

NO_CARD = ("--spyre-device=spyre", "--spyre-compile-only")
TEST = """
    def step(x):
        return x.exp()

    @perf_budget(tolerance={"compile_calls": None})
    def test_it(spyre_profile):
        x = torch.ones(1024, 512, dtype=torch.float16).to(spyre_profile.device)
        spyre_profile(torch.compile(step), x)
"""


@pytest.fixture
def repository(project):
    """The compiler's own repository, with one test in it."""
    shutil.copytree(project.support / "toy_compiler", project.path, dirs_exist_ok=True)
    project.real_time().set(PYTEST_PLUGINS="pytest_spyre_perf.plugin")
    project.write(TEST)
    return project


def run(project, *options, **variables):
    return project.run(*NO_CARD, *options, fresh=True, **variables)


def plan_diff(project):
    (path,) = project.path.glob("spyre-artifacts/**/plan.diff")
    return path.read_text()


def gate_an_edit_with_no_cost_model(project, old, new):
    project.set(TOY_NO_COST_MODEL=1)
    project.commit()
    backend = project.path / "torch_spyre/_inductor/__init__.py"
    backend.write_text(backend.read_text().replace(old, new))
    return run(project, "--spyre-against=HEAD")


def reprice(project):
    model = project.path / "torch_spyre/_inductor/cost_model_pass.py"
    model.write_text(model.read_text().replace("3200", "64000"))


def test_a_worse_plan_is_red_in_spyre_s_words_and_a_new_price_alone_is_not(repository):
    recorded = run(repository, "--spyre-baseline-update").only["metrics"]
    assert (recorded["device"]["value"], recorded["device"]["source"]) == (0.1, "predicted")
    assert recorded["plan_bytes"]["value"] == 1

    red = run(repository, TOY_CORES=8, TOY_PLACE="hbm", TOY_RESTICKIFIES=1)
    metrics = red.only["metrics"]
    assert (red.code, metrics["device"]["change"], metrics["relayouts"]["value"]) == (1, 3, 1)
    assert red.only["causes"][0]["code"] == "return x.exp()"
    for words in ("output LX -> HBM", "split (32) -> (8)", "+ restickify"):
        assert words in plan_diff(repository)
    assert plan_diff(repository).count("return x.exp()") == 1

    reprice(repository)
    green = run(repository)
    assert (green.code, green.only["metrics"]["device"]["value"]) == (0, 2)
    assert "cost model changed" in green.notes("test_it")


@pytest.mark.slow
def test_fewer_cores_fail_although_no_prediction_shows_them(repository):
    red = gate_an_edit_with_no_cost_model(repository, '"TOY_CORES", 32', '"TOY_CORES", 16')
    assert (red.code, red.only["verdict"]) == (1, "suspect")
    assert "16 cores on average, and ran on 32" in red.only["reason"]
    assert "device" not in red.only["metrics"]
    assert red.only["command"].startswith("pytest test_it.py::test_it --spyre-against=HEAD ")
    assert red.only["command"].endswith(" ".join(NO_CARD))


@pytest.mark.slow
def test_a_build_with_no_cost_model_gates_the_structure_against_a_commit(repository):
    red = gate_an_edit_with_no_cost_model(repository, '"TOY_PLACE", "lx"', '"TOY_PLACE", "hbm"')
    assert (red.code, red.only["metrics"]["plan_bytes"]["change"]) == (1, 1)
    assert "device" not in red.only["metrics"]


def test_a_name_that_the_substitute_lacks_is_an_error_even_if_the_compiler_goes_on(repository):
    failed = run(repository, "--spyre-baseline-update", TOY_NEEDS="new_in_their_runtime")
    assert (failed.code, failed.only["verdict"], repository.baselines()) == (1, "error", {})
    assert "torch_spyre._C.new_in_their_runtime" in failed.only["reason"]
    assert "are known to work" in failed.only["reason"]


def test_doctor_names_what_a_source_tree_needs(project):
    project.real_time().set(TOY_NEEDS_ON_IMPORT="new_in_their_runtime")
    checked = project.command("doctor", "--compiler", project.support / "toy_compiler")
    assert (checked.code, "torch_spyre._C.new_in_their_runtime" in checked.text) == (1, True)
    assert "no torch_spyre package" in project.command("doctor", "--compiler", ".").text
