"""Settings are checked before anything is measured, and the closest one wins."""

import pytest

from pytest_spyre_perf.gate.budget import parse_budget
from pytest_spyre_perf.plugin import options
from pytest_spyre_perf.plugin.startup import STARTUP
from pytest_spyre_perf.text.errors import InputError

SPELLINGS = ["5%", "5 %", "0.05", " 5% ", "0,05", "'5%'"]


@pytest.fixture
def settings(project):
    project.set(PYTEST_PLUGINS="pytest_spyre_perf.plugin")

    def read(*args, ini=""):
        project.write(f"[pytest]\n{ini}", "pytest.ini")
        return project.pytester.parseconfig("--collect-only", *args).stash[STARTUP].settings

    return read


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_tolerance_reads_the_same_everywhere(project, settings, text):
    assert settings(f"--spyre-tolerance={text}").tolerance == 0.05
    assert settings(ini=f"spyre_tolerance = {text}").tolerance == 0.05
    assert parse_budget((), {"tolerance": text}).tolerances["wall"] == 0.05
    project.set(PERF_REGRESSION_THRESHOLD=text)
    assert settings().tolerance == 0.05


def test_command_line_beats_environment_beats_ini(project, settings):
    assert settings().tolerance == 0.1
    assert settings(ini="spyre_tolerance = 1%").tolerance == 0.01
    project.set(PERF_REGRESSION_THRESHOLD="2%")
    assert settings(ini="spyre_tolerance = 1%").tolerance == 0.02
    assert settings("--spyre-tolerance=3%", ini="spyre_tolerance = 1%").tolerance == 0.03


@pytest.mark.parametrize("table", ["tool.pytest.ini_options", "tool.pytest"])
def test_toml_values_need_no_quotes(project, table):
    if table == "tool.pytest" and pytest.version_tuple < (9,):
        pytest.skip("native TOML came with pytest 9")
    project.set(PYTEST_PLUGINS="pytest_spyre_perf.plugin")
    (project.path / "pytest.ini").unlink()
    values = 'spyre_tolerance = 0.05\nspyre_only = true\nspyre_fail_on = ["error", "regressed"]'
    project.write(f"[{table}]\n{values}", "pyproject.toml")
    found = project.pytester.parseconfig().stash[STARTUP].settings
    assert (found.tolerance, found.only, found.fail_on) == (0.05, True, ("error", "regressed"))


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--spyre-tolerance=5"], "ambiguous"),
        (["--spyre-tolerance=-1%"], "negative"),
        (["--spyre-runs=0"], "whole number of 1"),
        (["--spyre-max-time=nan"], "finite"),
        (["--spyre-device=tpu"], "choose from"),
        (["--spyre-fail-on=regresed"], "choose from"),
        (["--spyre-fail-on="], "list of verdicts"),
        (["--spyre-against="], "is empty"),
        (["--spyre-against=main", "--spyre-baseline-update"], "exclude each other"),
        (["--spyre-base-python=sh"], "add --spyre-against"),
        (["--spyre-against=main", "--spyre-base-python=nowhere"], "not a program"),
        (["--spyre-baseline-dir=pytest.ini"], "need a folder"),
    ],
)
def test_a_bad_option_is_a_usage_error(settings, args, said):
    with pytest.raises(pytest.UsageError, match=said):
        settings(*args)


def test_every_option_has_an_ini_key_and_a_line_in_the_reference(request):
    reference = (request.config.rootpath / "docs/reference.md").read_text()
    for name in options._OPTIONS:
        assert f"spyre_{name}" in request.config._parser._inidict
        assert options._flag(name) in reference


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"wal_ms": 1}, "did you mean wall_ms"),
        ({"wall_ms": -1}, "above zero"),
        ({"wall_ms": float("nan")}, "finite"),
        ({"wall_ms": True}, "finite"),
        ({"kernels": 1.5}, "whole number"),
        ({"tolerance": 5}, "ambiguous"),
        ({"tolerance": {"gpu": "5%"}}, "unknown metric"),
        ({"parts": ["mm"]}, "does not map"),
        ({"parts": {"mm": "3 parsecs"}}, "such as '3ms'"),
        ({"name": ""}, "not a name"),
    ],
)
def test_a_bad_keyword_is_named(keywords, said):
    with pytest.raises(InputError, match=said):
        parse_budget((), keywords)


def test_a_bad_marker_stops_the_run_before_anything_is_measured(project):
    project.write("""
        def test_first(spyre_profile): spyre_profile(open, "measured", "w")

        @perf_budget(wal_ms=3)
        def test_second(spyre_profile): pass
    """)
    run = project.run("--spyre-baseline-update")
    assert run.code == pytest.ExitCode.INTERRUPTED
    assert "test_second: perf_budget(wal_ms=...)" in run.text
    assert not (project.path / "measured").exists()


def test_the_closest_marker_wins_key_by_key(project):
    project.write("""
        pytestmark = perf_budget(tolerance=None, wall_ms=10, cpu_ms=11, p95_ms=12, memory_mb=13)

        @perf_budget(cpu_ms=21, p95_ms=22, wall_ms=20)
        class TestIt:
            @perf_budget(p95_ms=32, wall_ms=30)
            @pytest.mark.parametrize("x", [pytest.param(0, marks=perf_budget(wall_ms=40))])
            def test_it(self, spyre_profile, x): spyre_profile(lambda: (work(), torch.ones(1)))
    """)
    metrics = project.gate().only["metrics"]
    assert [metrics[name]["limit"] for name in ("wall", "p95", "cpu", "memory")] == [40, 32, 21, 13]


def test_a_budget_that_applies_to_nothing_fails(project):
    project.write("""
        @perf_budget(wall_ms=1)
        def test_no_fixture(): pass

        @perf_budget
        def test_no_call(spyre_profile): pass

        @perf_budget(name="decod", wall_ms=1)
        def test_wrong_name(spyre_profile): spyre_profile.measure(work, name="decode")

        def test_idle(spyre_profile): pass

        @pytest.mark.requires_spyre
        def test_card(spyre_profile): assert False
    """)
    run = project.gate()
    assert "3 failed, 1 passed, 1 skipped" in run.text
    assert "measured nothing: test_it.py::test_idle" in run.text
    assert "skipped: test_it.py::test_card" in run.text


def test_an_absent_device_is_a_usage_error_and_never_a_cpu_run(one_test):
    for extra in ([], ["--spyre-baseline-update"]):
        run = one_test.run("--spyre-device=spyre", *extra)
        assert (run.code, run.results) == (pytest.ExitCode.USAGE_ERROR, {})
        assert "torch finds none" in run.text


def test_only_disable_and_traces(project):
    project.write("""
        def test_perf(spyre_profile):
            calls = []
            spyre_profile(lambda: calls.append(work()))
            assert (len(calls) == 1) == bool(os.environ.get("ONCE"))

        def test_other(): pass
    """)
    assert "1 skipped, 1 deselected" in project.gate("--spyre-only").text
    disabled = project.run("--spyre-disable", ONCE=1, CI=1)
    assert (disabled.code, disabled.results) == (0, {})
    assert "not measured (--spyre-disable)" in disabled.text
    assert project.record("--spyre-traces=all", "--spyre-artifacts=kept").only["artifacts"]
    assert list((project.path / "kept").rglob("*.pt.trace.json"))
    assert project.gate("--spyre-traces=none", MS=9).only["artifacts"] == []
