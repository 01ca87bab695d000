"""Gating on work, as a user does."""

import json

import pytest

MODEL = """\
import torch

def step(x):
    y = x @ x
    {}
    return y.relu()
"""
TEST = """
    from model import step

    @perf_budget(tolerance={"work": "3%"})
    def test_it(spyre_profile):
        spyre_profile({}, torch.ones(64, 64, device=spyre_profile.device))
"""
SLIP = "y = y.double().lgamma().lgamma().float()"


def write(project, line="pass", workload="step"):
    project.real_time().write(MODEL.format(line), "model.py")
    project.write(TEST.replace("{}", workload))


@pytest.mark.parametrize(
    ("line", "name"), [(SLIP, "aten::lgamma"), ("sum(i for i in range(20_000))", "python")]
)
def test_work_alone_travels_and_a_failure_marks_the_line(project, line, name):
    write(project)
    assert project.run("--spyre-work-only", "--spyre-baseline-update").only["processes"] == 1
    project.edit_baselines(lambda b: b["environment"]["shown"].update(cpu="Other", threads="64"))
    project.write("\n\n" + MODEL.format("pass"), "model.py")
    green = project.run("--spyre-work-only", CI=1)
    assert (green.code, green.only["metrics"]["work"]["change"]) == (0, 0)
    assert "wall" not in green.only["metrics"]
    write(project, line)
    red = project.run("--spyre-work-only", "--spyre-html=page.html", GITHUB_ACTIONS="true")
    cause = red.only["causes"][0]
    assert (red.code, cause["name"], cause["source"], cause["code"]) == (
        1,
        name,
        "model.py:5",
        line,
    )
    assert f"where:    model.py:5   {line}" in red.text
    assert (
        "\n::error file=model.py,line=5,title=test_it.py%3A%3Atest_it regressed::work +" in red.text
    )
    assert red.only["command"].endswith("--spyre-work-only")
    assert "model.py:5" in (project.path / "page.html").read_text()


def test_compiled_code_leads_back_to_the_line(project):
    write(project, workload="torch.compile(step, backend='aot_eager')")
    project.record("--spyre-work-only")
    write(project, SLIP, workload="torch.compile(step, backend='aot_eager')")
    red = project.gate("--spyre-work-only").only
    assert (red["verdict"], red["causes"][0]["source"]) == ("regressed", "model.py:5")


def test_counts_take_limits_and_a_tolerance_of_zero(project):
    project.write("""
        def step(x):
            work()
            return x.sum().item() if os.environ.get("MORE") else x.sum()

        @pytest.mark.parametrize("n", [
            pytest.param(0, marks=perf_budget(ops=1)),
            pytest.param(1, marks=perf_budget(syncs=0)),
            pytest.param(2, marks=perf_budget(tolerance={"syncs": 0})),
            pytest.param(3, marks=perf_budget(tolerance={"flops": 0, "work": None})),
        ])
        def test_it(spyre_profile, n): spyre_profile(step, torch.ones(1234567))
    """)
    project.record("--spyre-max-time=0.1")
    run = project.gate("--spyre-max-time=0.1", MORE=1)
    assert list(run.verdicts.values()) == ["over-budget", "over-budget", "regressed", "ok"]


def test_on_meta_flops_are_gated_and_data_is_refused_with_its_line(project):
    write(project)
    project.record("--spyre-device=meta")
    write(project, "y = y @ x")
    red = project.gate("--spyre-device=meta").only
    assert (red["verdict"], red["causes"][0]["source"]) == ("regressed", "model.py:5")
    assert red["metrics"]["flops"]["value"] == 4 * 64**3 + 64**2
    write(project, "y.sum().item()")
    refused = project.gate("--spyre-device=meta").only
    assert refused["verdict"] == "error"
    assert "model.py:5 (y.sum().item()) needs data" in refused["reason"]


def test_a_call_too_long_to_trace_is_still_counted_and_gated(project):
    project.write("""
        import resource

        def test_it(spyre_profile):
            def step(x):
                work(3000)
                for _ in range(26_000):
                    x = x + x
            spyre_profile.measure(step, (torch.zeros(1),), warmup=0, iterations=1)
            assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1 << 20
    """)
    run = project.record()
    assert run.value("test_it", "ops") == 26_000
    assert "over the limit of 25,000 for a trace" in run.notes("test_it")
    assert max(map(len, project.baselines().values())) < 10_000


@pytest.mark.slow
def test_reports_give_rates_under_the_roof_that_doctor_measured(project):
    project.set(XDG_CACHE_HOME=project.outside)
    write(project)
    assert "saved for the HTML report's roofline" in project.command("doctor").text
    result = project.gate("--spyre-html=page.html", "--spyre-max-time=0.1").only
    whole, *ops = result["rates"]
    assert whole["flops"] == 2 * 64**3 + 64**2
    assert {op["name"]: op["flops"] for op in ops} == {
        "aten::matmul": 2 * 64**3,
        "aten::relu": 64**2,
    }
    assert whole["gflop_s"] == pytest.approx(whole["flops"] / whole["ms"] / 1e6)
    assert result["peaks"] == json.loads(next(project.outside.glob("pytest-spyre*/*")).read_text())
    assert 'aria-label="Roofline' in (project.path / "page.html").read_text()
    given = project.gate("--spyre-peaks=2 TFLOP/s, 50 GB/s", "--spyre-max-time=0.1").only
    assert given["peaks"] == {"gflop_s": 2000, "gb_s": 50}


def test_other_inputs_from_the_code_under_test_are_compared(project):
    project.write("import torch\nDTYPE = torch.float32", "model.py")
    project.write("""
        from model import DTYPE

        def test_it(spyre_profile):
            x = torch.ones(99, 99, dtype=DTYPE)
            spyre_profile(lambda x: (work(x.element_size()), x @ x), x)
    """)
    project.commit()
    project.write("import torch\nDTYPE = torch.float64", "model.py")
    run = project.run("--spyre-against=HEAD", "--spyre-runs=1")
    assert (run.code, run.only["verdict"]) == (1, "regressed")
    assert "float32 -> float64" in run.text
